"""The statistics that papers report beside the 2020 score."""
