"""Scans as lazy RGB arrays that know where they lie."""
