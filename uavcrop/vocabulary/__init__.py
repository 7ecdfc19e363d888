"""The words that all stages share: bands, indices, features and classes. It opens no file."""
