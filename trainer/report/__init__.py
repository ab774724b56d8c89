"""The forensic report on one probe. The entry point is `page.create_report`.

The page calls the probe the "questioned signature", as forensic examiners do.
"""
