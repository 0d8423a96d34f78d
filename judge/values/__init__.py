"""Reading numbers, quantities, dates and times in English and Chinese text, and finding values in it."""
