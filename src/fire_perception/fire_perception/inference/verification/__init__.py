"""The second stage: an image encoder and a linear head that tell fire from look-alikes in a candidate's crop."""
