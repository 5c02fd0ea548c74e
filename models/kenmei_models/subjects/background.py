"""Model-written topics from every field. They show what an unrelated text looks like, however small a vocabulary is."""

_JAPANESE = """
図書館の仕事 百科事典 新聞と世論 情報検索入門 プログラミング言語 人工知能の未来 博物館学 論文の書き方
西洋哲学史 論理学 儒教の思想 発達心理学 倫理とは何か 仏教の教え 聖書を読む 神話の世界
古代の日本 戦国大名 明治維新 中国近現代史 フランス革命 ある外交官の生涯 世界の地理 北欧紀行
民主主義と選挙 地方自治 国際関係論 憲法講義 民法の基礎 刑事訴訟法 ミクロ経済学 経営戦略
簿記と会計 金融政策 租税制度 統計学入門 家族の社会学 労働問題 高齢者の福祉 学校教育の課題
幼児の保育 大学改革 年中行事 昔話の研究 軍事と安全保障 女性の歴史 犯罪と少年 人口減少社会
線形代数 微分方程式 量子力学 熱と電磁気 有機化学 分析化学実験 宇宙と銀河 気象と天気予報
地震と火山 遺伝子と進化 植物図鑑 昆虫の生態 野鳥観察 人体の解剖 内科診断学 がんの治療
精神医学 看護の技術 歯科衛生 栄養と健康 薬の作用 感染症対策 橋梁の設計 環境汚染
都市計画 住宅建築 自動車工学 ロボットの制御 電子回路 無線通信 原子力発電 船舶と航海
金属材料 高分子工業 食品加工 繊維と衣服 家庭料理 手芸の楽しみ 子育ての悩み 稲作と農村
園芸の手引き 家畜の飼育 森林の管理 水産資源 小売と流通 広告の技法 貿易実務 鉄道の旅
観光産業 テレビ放送 西洋美術史 仏像彫刻 水彩画の描き方 書道 写真集 陶芸入門
ピアノ名曲集 歌舞伎と能 映画監督論 漫画の表現 野球の戦術 登山ガイド 茶の湯 将棋の定跡
言語学概論 日本語の文法 漢字辞典 英会話 ドイツ語初級 万葉集 俳句歳時記 源氏物語
長編推理小説 随筆集 児童文学 唐詩選 シェイクスピア戯曲 ロシア文学 詩集 調査報告書
"""
_ENGLISH = """
Library science, Software engineering, Moral philosophy, Cognitive psychology, World religions, Medieval history,
Travel writing, Political parties, Contract law, Economic growth, Marketing, Social work, Higher education,
Number theory, Particle physics, Chemical reactions, Astronomy, Geology, Cell biology, Birds, Surgery, Public health,
Civil engineering, Power electronics, Aircraft, Cooking, Agriculture, Forestry, Railways, Modern painting, Opera,
Football, Grammar, Poetry, Crime fiction, Biography, Annual report, Dictionary, Conference proceedings, Textbook
"""
BACKGROUND = (*_JAPANESE.split(), *(topic.strip() for topic in _ENGLISH.split(",")))
