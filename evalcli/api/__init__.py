"""The public Python interface. numpy and Arrow are imported on first use, so that `import evalcli` is fast."""
