# The temporal features of one detected box.
float32[4] box            # x1, y1, x2, y2 in source-image pixels
float32 change            # 0 for a rigid object, toward 1 for one that keeps changing shape; negative if not measured
float32 rise_per_s        # upward drift of its texture, in box heights per second
float32 pallor            # 1 if a colour image has no yellow or orange in the box, 0 if it has as much as a flame
float32 verifier_score -1.0    # from 0 to 1: 0.5 while pending, accepted above that; negative if the verifier has not scored this box
