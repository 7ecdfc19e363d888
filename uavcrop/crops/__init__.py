"""Feature selection and crop classification, validated by parcel."""
