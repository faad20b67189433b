"""Readers for YOLO, COCO and Pascal VOC data sets."""
