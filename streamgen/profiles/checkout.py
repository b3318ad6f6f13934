"""The pages of a shop's checkout. They say that a session bought, not what it came for, so no profile rests on them.

Otherwise everyone who buys would make a profile of their own, and no other profile would ever convert.
"""

import re

import numpy as np

from streamgen.arrays import Array, owners_of
from streamgen.model.visits import Visits
from streamgen.pages.languages import LOCALES

_CART_WORDS = """
    cart basket checkout shopping-?bag warenkorb kasse panier carrito carrello carrinho winkelwagen winkelmand(?:je)?
    varukorg kundvagn handlekurv kurv indkoebskurv ostoskori koszyk ko[sš][ií]k ko[sš]arica kos[aá]r sepet(?:im)?
    korzina корзина кошик gio-hang keranjang カート 购物车 購物車 장바구니
"""
_CART = re.compile(
    rf"[^/]*{LOCALES}(?:/(?:shop|store|order|personal|index\.php))?{LOCALES}(?:/|/\?\w+=)"
    rf"(?:(?:my|view|shopping)[-_]?)?(?:{'|'.join(_CART_WORDS.split())})(?:\.\w+)?(?:$|[/?&])",
    re.IGNORECASE,
)
_SIGN_IN = re.compile(r"/(?:(?:log|sign)[-_]?(?:in|on|up)|register\w*)(?:\.\w+)?$", re.IGNORECASE)
_NEARLY_ALL, _FEWEST_SESSIONS = 0.9, 10
_MOST_PAGES = 200


def learned_checkout(visits: Visits, known: list[str]) -> list[str]:
    """The cart and the sign-in, and the pages that nearly nobody sees before a cart. What is `known` stays."""
    is_cart = np.array([bool(_CART.match(url)) for url in visits.urls], np.bool_)
    if not is_cart.any():
        return known
    sessions = np.bincount(visits.seen.indices, minlength=len(is_cart))
    follows = (_share_after_a_cart(visits, is_cart) >= _NEARLY_ALL) & (sessions >= _FEWEST_SESSIONS)
    if _has_one_fixed_order(visits) or _is_all_that_buyers_see(visits, is_cart, is_cart | follows):
        follows[:] = False
    is_sign_in = np.array([bool(_SIGN_IN.search(url)) for url in visits.urls], np.bool_)
    pages = np.flatnonzero((is_cart | follows | is_sign_in) & (sessions > 1))
    found = [visits.urls[page] for page in pages[np.argsort(-sessions[pages], kind="stable")].tolist()]
    return list(dict.fromkeys([*found, *known]))[:_MOST_PAGES]


def _share_after_a_cart(visits: Visits, is_cart: Array) -> Array:
    """Of each page's views."""
    carts_so_far = np.append(0, is_cart[visits.pages].cumsum())
    is_after = carts_so_far[1:] > carts_so_far[visits.offsets[owners_of(visits.offsets)]]
    views = np.bincount(visits.pages, minlength=len(is_cart))
    shares: Array = np.bincount(visits.pages, is_after, len(is_cart)) / views
    return shares


def _has_one_fixed_order(visits: Visits) -> bool:
    """People go both ways between some pages. In sorted baskets nobody does, and coming after the cart says nothing."""
    _, moves = visits.moves()
    left, reached = np.divmod(moves, len(visits.urls))
    return not np.isin(moves, reached * len(visits.urls) + left).any()


def _is_all_that_buyers_see(visits: Visits, is_cart: Array, is_checkout: Array) -> bool:
    """Then the pages hold what they came for, too."""
    other_pages = (visits.seen @ ~is_checkout)[visits.seen @ is_cart > 0]
    return bool(2 * np.count_nonzero(other_pages) < len(other_pages))


def without_checkout(visits: Visits, checkout: list[str]) -> Visits:
    """The same sessions. Some may have no view left."""
    if not checkout:
        return visits
    pages = set(checkout)
    is_left_out = np.array([url in pages for url in visits.urls], np.bool_)
    return visits.only(~is_left_out[visits.pages]) if is_left_out.any() else visits
