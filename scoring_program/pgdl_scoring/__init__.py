"""The competition's score. Needs only NumPy, and works on Python 3.6."""
