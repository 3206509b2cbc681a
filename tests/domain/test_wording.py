from reflection_assets.domain.wording import amounts


def test_currencies_stand_side_by_side_each_with_its_own_digits():
    totals = {"USD": 1234.5, "JPY": -348604, "BTC": 0.0000228}
    assert amounts(totals) == "+0.0000228 BTC and -348,604 JPY and +1,234.50 USD"


def test_of_many_currencies_the_largest_amounts_are_shown():
    totals = {"AUD": 1, "CAD": -2, "CHF": 3, "EUR": -400, "GBP": 500, "NOK": 6, "USD": 700}
    assert amounts(totals) == (
        "+700.00 USD and +500.00 GBP and -400.00 EUR and smaller amounts in 4 other currencies"
    )
