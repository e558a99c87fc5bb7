"""Stage one's long work.

Each task splits into parts whose bounds depend on the data alone, so any number of workers gives
the same result.
"""
