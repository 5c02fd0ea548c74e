"""Whether a part of a Japanese subject heading is a place, a period or a form. Vocabularies don't say."""

import re

_PLACES = re.compile(
    r"""北海道|東京都.*|(京都|大阪)府.*|.{2,3}県(.+[市町村郡])?|(?!.*(都|朝|夜|楽|定期))\w{1,5}市
    |(東北|関東|中部|北陸|東海|近畿|関西|中国|山陰|山陽|四国|九州)地方
    |(東|西|南|北|中央|東南|ラテン)?(アジア|アフリカ|アメリカ|ヨーロッパ)|オセアニア|中近東|北欧|東欧|北極|南極|外国
    |日本|中国|台湾|香港|朝鮮|韓国|大韓民国|満州|モンゴル|チベット|インド|パキスタン|ネパール|バングラデシュ|スリランカ
    |タイ|ベトナム|ラオス|カンボジア|ミャンマー|マレーシア|シンガポール|インドネシア|フィリピン
    |イラン|イラク|トルコ|シリア|イスラエル|パレスチナ|サウジアラビア|アフガニスタン|エジプト|エチオピア|ケニア
    |イギリス|アイルランド|フランス|ドイツ|イタリア|スペイン|ポルトガル|オランダ|ベルギー|スイス|オーストリア|ギリシ[アャ]
    |スウェーデン|ノルウェー|デンマーク|フィンランド|ポーランド|チェコ|ハンガリー|ウクライナ|ロシア|ソビエト連邦
    |アメリカ合衆国|カナダ|メキシコ|キューバ|ブラジル|ペルー|チリ|アルゼンチン|オーストラリア|ニュージーランド""",
    re.VERBOSE,
)
_PERIODS = re.compile(r"古代|中世|近世|近代|現代|.+時代|.+世紀|(明治|大正|昭和|平成).{1,3}|\d{3,4}(-\d{0,4})?")
_FORMS = re.compile(
    r".*(辞書|辞典|事典|目録|書目|書誌|索引|年鑑|年表|名簿|便覧|図鑑|図集|画集|写真集|論文集|問題集|会議録|統計書|地図"
    r"|史料|漫画|小説|小説集|案内記|紀行|伝記|逐次刊行物|楽譜)"
)


def is_place(term: str) -> bool:
    """A qualifier, as in アジア (東部), makes no difference."""
    return _PLACES.fullmatch(term.partition(" (")[0]) is not None


def subfield_code(term: str) -> str:
    """The MARC 21 code of a subdivision: z for a place, y for a period, v for a form and x for a topic."""
    found = {"z": is_place(term), "y": _PERIODS.fullmatch(term), "v": _FORMS.fullmatch(term)}
    return next((code for code in found if found[code]), "x")
