"""Finding turns by text and by filter, without showing anyone what they must stay blind to."""
