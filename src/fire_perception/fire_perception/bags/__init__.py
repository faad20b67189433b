"""Reading and writing rosbags.

Files are read in write order, without their index: a crashed recorder writes no index, and an index sorted by time
interleaves the messages from before and after a backward clock jump.
"""
