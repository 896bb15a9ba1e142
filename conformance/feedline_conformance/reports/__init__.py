"""A run's results as files: `report.json`, `junit.xml` and `report.html`."""
