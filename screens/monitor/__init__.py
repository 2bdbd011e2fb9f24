"""Step 5: the roll call, the verdict and a pane for each rank."""
