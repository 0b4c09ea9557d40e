"""Data, estimators and scores that the multi-view experiments share."""
