"""What one would write in an afternoon. It stores nothing and pages nobody."""

from email import message_from_bytes, policy

from fastapi import FastAPI, Request
from river import feature_extraction, naive_bayes

app = FastAPI()
words = feature_extraction.BagOfWords()
model = naive_bayes.MultinomialNB()


@app.post("/v1/messages", status_code=202)
async def submit(request: Request):
    mail = message_from_bytes(await request.body(), policy=policy.default)
    body = mail.get_body(("plain", "html"))
    text = body.get_payload(decode=True).decode(errors="replace") if body else ""
    bag = words.transform_one(f"{mail['from']} {mail['subject']} {text}")
    score = model.predict_proba_one(bag).get(True, 0.5)
    model.learn_one(bag, "in-reply-to" in mail)
    return {"score": score}
