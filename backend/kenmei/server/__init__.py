"""HTTP. This process stays light, so that it meets Label Studio's one-second limits whatever the models are doing."""
