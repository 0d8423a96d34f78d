"""Short ways to move a review session and to decide on a turn."""

from callaudit.review.actions import GoTo, Next


def turn_at(session, position):
    session.apply(GoTo(position))
    return session.view()


def next_turn(session):
    """The first open turn of the queue, which may be the one in view."""
    session.apply(Next(leave=False))
    return session.view()


def decide_at(session, position, action):
    session.apply(GoTo(position))
    session.apply(action)


def decide_next(session, action):
    """Returns the turn as it was before the decision."""
    view = next_turn(session)
    session.apply(action)
    return view


def view_after(session, action):
    session.apply(action)
    return session.view()
