"""What kenmei is timed against. Each ranks headings by the cosine of their nearest name, and does no more.

python benchmarks/alternatives.py shipped|tuned NAMES.pt PORT    serves one of them
"""

import logging
import sys
import time

import torch
from flask import Flask, request
from sentence_transformers import SentenceTransformer
from torch.utils.data import DataLoader
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from kenmei.settings import Settings
from kenmei_models.example import Example

EMBEDDER = Settings.load().pretrained("multilingual").embedder


def load(*, half: bool = True) -> SentenceTransformer:
    torch.backends.cuda.enable_cudnn_sdp(False)  # as in kenmei
    model = SentenceTransformer(EMBEDDER, local_files_only=True)
    return model.half() if half and torch.cuda.is_available() else model


def rank(model: SentenceTransformer, names: torch.Tensor, texts: list[str], batch: int) -> list[list[int]]:
    """`encode` sorts the texts by length."""
    vectors = model.encode(texts, batch_size=batch, convert_to_tensor=True, normalize_embeddings=True)
    return (vectors @ names.to(vectors).T).topk(10).indices.tolist()


def fine_tune(taught: list[Example], dev: list[Example], epochs: int) -> tuple[float, float]:
    """The papers' recipe: all weights, fp32, shuffled batches of 32. Gives the seconds and the accuracy."""
    start, labels = time.perf_counter(), sorted({one.labels[0] for one in (*taught, *dev)})
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(EMBEDDER)
    model = AutoModelForSequenceClassification.from_pretrained(EMBEDDER, num_labels=len(labels)).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), 5e-5, fused=True)

    def batch(examples: list[Example]) -> dict:
        inputs = tokenizer(
            [one.text for one in examples], padding=True, truncation=True, max_length=162, return_tensors="pt"
        )
        return {
            **inputs.to(device),
            "labels": torch.tensor([labels.index(one.labels[0]) for one in examples]).to(device),
        }

    for _ in range(epochs):
        for inputs in DataLoader(taught, 32, shuffle=True, collate_fn=batch):
            model(**inputs).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    model.classifier.bias.sum().item()  # waits for a GPU
    took = time.perf_counter() - start
    with torch.no_grad():
        right = [model.eval()(**one).logits.argmax(1) == one["labels"] for one in DataLoader(dev, 32, collate_fn=batch)]
    return took, torch.cat(right).float().mean().item()


def serve(style: str, file: str, port: str) -> None:
    """As shipped, the official example loads its model for every request and predicts one by one in fp32."""
    app, names = Flask(__name__), torch.load(file)
    loaded = load() if style == "tuned" else None
    names = names.to(next(loaded.parameters())) if loaded else names

    @app.post("/predict")
    def predict() -> dict:
        texts = [task["data"]["text"] for task in request.json["tasks"]]
        return {"results": rank(loaded, names, texts, 32) if loaded else rank(load(half=False), names, texts, 1)}

    logging.disable(logging.WARNING)
    app.add_url_rule("/health", "health", lambda: {})
    app.run(port=int(port))


if __name__ == "__main__":
    serve(*sys.argv[1:])
