"""Runs MediaPipe Tasks, in an environment of its own: `on_mediapipe.py PICTURE TASK=FILE...`.

Prints a JSON object with what each file finds in the picture, or with its error.
"""

import json
import sys
from typing import Any

import mediapipe
from mediapipe.tasks.python import BaseOptions, vision


def classifier(base: Any, picture: Any) -> Any:
    with vision.ImageClassifier.create_from_options(vision.ImageClassifierOptions(base)) as task:
        categories = task.classify(picture).classifications[0].categories
    return {it.category_name: it.score for it in categories}


def detector(base: Any, picture: Any) -> Any:
    options = vision.ObjectDetectorOptions(base, score_threshold=0.5)
    with vision.ObjectDetector.create_from_options(options) as task:
        found = [(it.categories[0], it.bounding_box) for it in task.detect(picture).detections]
    return {it.category_name: [b.origin_x, b.origin_y, b.width, b.height] for it, b in found}


def segmenter(base: Any, picture: Any) -> Any:
    options = vision.ImageSegmenterOptions(base, output_category_mask=True)
    with vision.ImageSegmenter.create_from_options(options) as task:
        mask = task.segment(picture).category_mask.numpy_view()
        return {name: float((mask == index).mean()) for index, name in enumerate(task.labels)}


def embedder(base: Any, picture: Any) -> Any:
    with vision.ImageEmbedder.create_from_options(vision.ImageEmbedderOptions(base)) as task:
        return {"embedding": task.embed(picture).embeddings[0].embedding.tolist()}


def main(picture_file: str, *jobs: str) -> None:
    tasks = {it.__name__: it for it in (classifier, detector, segmenter, embedder)}
    picture, results = mediapipe.Image.create_from_file(picture_file), {}
    for task, file in (job.split("=", 1) for job in jobs):
        try:
            results[file] = tasks[task](BaseOptions(model_asset_path=file), picture)
        except (RuntimeError, ValueError) as error:
            results[file] = str(error)
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
