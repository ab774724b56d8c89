"""The terminal's installation bundle, and scripted deployments such as the demo."""
