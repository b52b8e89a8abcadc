"""A stateless web back end over a cdcat store. Any number of its processes can run at once.

    flask --app "examples/web_backend.py:create_app('tests.db')" run

It has no login. A real one takes the examinee from its own authentication, never from the URL.
"""

from flask import Flask, abort, request

import cdcat
from cdcat.data import ARITHMETIC
from cdcat.store import StoreError


def create_app(url):
    bank = cdcat.read_bank(ARITHMETIC)
    design = cdcat.Design(max_items=12, stop=cdcat.AttributeThreshold(0.9), max_exposure=0.5)
    exam = cdcat.Store(url).exam("arithmetic", bank, design)
    texts = dict(zip(bank.items, bank.metadata["text"], strict=True))
    keys = dict(zip(bank.items, bank.metadata["key"], strict=True))
    app = Flask(__name__)

    @app.post("/examinees/<examinee>/next")
    def next_item(examinee):
        item = exam.next_item(examinee)
        return {"item": item, "text": texts.get(item)}

    @app.put("/examinees/<examinee>/answers/<item>")
    def answer(examinee, item):
        reply = request.get_json()
        if item not in keys:
            abort(404)
        if type(reply) not in (int, float):
            abort(400, "the body must be a JSON number")
        exam.answer(examinee, item, correct=reply == keys[item])  # the key stays on the server
        return "", 204

    @app.get("/examinees/<examinee>/diagnosis")
    def diagnosis(examinee):
        result = exam.diagnosis(examinee)
        if result.stop_reason is None:
            return {"error": "the test is not finished"}, 409
        return result.to_dict()

    @app.errorhandler(cdcat.CdcatError)
    def refused(error):
        return {"error": str(error)}, 409

    @app.errorhandler(StoreError)
    def unavailable(error):
        app.logger.error("%s", error)
        return {"error": "please try again"}, 503

    return app
