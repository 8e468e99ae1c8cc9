"""A Celery application with the default settings, and a client that checks it."""

import os

from celery import Celery

app = Celery("celery_app", broker=os.environ["AMQP_URL"], backend="rpc://")
PATIENCE = 50


@app.task
def add(a, b):
    return a + b


@app.task(bind=True)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0.05)
    return self.request.retries


def main():
    assert add.delay(2, 3).get(PATIENCE) == 5
    assert flaky.delay().get(PATIENCE) == 2
    replies = app.control.ping(timeout=PATIENCE, limit=1)
    assert [list(reply.values()) for reply in replies] == [[{"ok": "pong"}]], replies

    # The worker holds scheduled tasks unacknowledged. Its prefetch is 4, so it
    # gets past these only if the broker lets it raise that.
    for _ in range(20):
        add.apply_async((0, 0), countdown=3600)
    assert add.apply_async((4, 5), countdown=0.1).get(PATIENCE) == 9
