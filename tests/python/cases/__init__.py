"""Small models that probe one corner each. test_cases.py runs every module in here."""
