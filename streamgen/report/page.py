def page(r, live=False):
    return ""


def page_data(r):
    return r
