"""The words of kenmei's own pages, in English and Japanese."""

from typing import Any

from flask import Request

WORDS = {
    "status": ("Status", "状況"),
    "no_projects": (
        "No project uses kenmei yet. Run kenmei init, or add this address in Label Studio under Settings > Model.",
        "kenmei を使うプロジェクトはまだありません。kenmei init を実行するか、Label Studio の Settings > Model にこのアドレスを追加してください。",
    ),
    "project": ("Project", "プロジェクト"),
    "open": ("Open in Label Studio", "Label Studio で開く"),
    "tasks": ("tasks", "タスク"),
    "accepted": ("accepted annotations", "確定済み"),
    "subjects": ("subjects", "件名"),
    "class": ("class", "分類"),
    "spans": ("spans", "属性"),
    "headings": ("labels", "項目"),
    "embedding": (
        "Reading the vocabulary. Suggestions improve when it is done.",
        "語彙を読み込み中です。完了すると提案の精度が上がります。",
    ),
    "unchanged": ("accepted unchanged", "無修正で確定"),
    "at_random": ("of records served at random", "無作為に出題した分"),
    "curve": ("Accepted unchanged, by number of annotations", "確定件数ごとの無修正率"),
    "no_curve": ("The learning curve appears after ten annotations.", "10件確定すると学習曲線が表示されます。"),
    "fast_lane": ("fast lane", "高速学習"),
    "corrected": ("Most corrected", "修正の多い項目"),
    "added": ("added", "追加"),
    "removed": ("removed", "削除"),
    "suspects": ("Worth a second look", "見直し候補"),
    "training": ("Fine-tuning", "ファインチューニング"),
    "train": ("Train now", "今すぐ学習"),
    "cancel": ("Cancel", "中止"),
    "never_trained": (
        "Every correction is learnt at once. No fine-tuning has run yet.",
        "修正はすぐに学習されます。ファインチューニングは未実施です。",
    ),
    "queued": ("waiting for a worker", "ワーカー待ち"),
    "running": ("running", "実行中"),
    "done": ("finished", "完了"),
    "failed": ("failed", "失敗"),
    "cancelled": ("cancelled", "中止"),
    "asked": ("on request", "手動"),
    "growth": ("enough new annotations", "確定件数の増加"),
    "drop": ("acceptance dropped", "無修正率の低下"),
    "schedule": ("on schedule", "定期"),
    "version": ("Version", "版"),
    "job": ("Job", "項目"),
    "made": ("Made", "作成"),
    "records": ("Records", "件数"),
    "gate": ("Against the live model", "使用中のモデルとの比較"),
    "better": ("better", "改善"),
    "worse": ("worse", "悪化"),
    "no different": ("no clear gain", "有意差なし"),
    "too few": ("too few records to tell", "判定用の件数が不足"),
    "reserved": ("reserved", "件で検証"),
    "live": ("live", "使用中"),
    "held": ("held back", "保留"),
    "retired": ("replaced", "旧版"),
    "withdrawn": ("rolled back", "取り下げ"),
    "hand": ("by hand", "手動"),
    "promote": ("Make live", "この版を使う"),
    "rollback": ("Roll back", "前の版に戻す"),
    "search": ("Find a heading", "件名を探す"),
    "search_hint": ("Name, reading, synonym or id", "名称・よみ・同義語・ID"),
    "find": ("Search", "検索"),
    "pick": ("Add to the task", "タスクに追加"),
    "picked": (
        "is now on the task's list. Reload the task's page and tick it.",
        "をタスクの候補に追加しました。タスクのページを再読み込みして選択してください。",
    ),
    "nothing": ("No heading matches.", "該当する件名はありません。"),
}


def words_for(request: Request) -> dict[str, Any]:
    japanese = (request.args.get("lang") or request.accept_languages.best_match(["en", "ja"])) == "ja"
    return {"lang": "ja" if japanese else "en", "t": {name: pair[japanese] for name, pair in WORDS.items()}}
