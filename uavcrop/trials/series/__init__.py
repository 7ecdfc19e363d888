"""The same parcels through a season: one table of all dates, and each parcel's curves."""
