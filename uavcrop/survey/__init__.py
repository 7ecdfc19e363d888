"""`survey`: where to go, to train a map or to check one."""
