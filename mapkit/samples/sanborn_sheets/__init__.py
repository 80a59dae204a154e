"""Synthetic fire-insurance sheets: a town is invented, drafted in ink, washed in color and scanned."""
