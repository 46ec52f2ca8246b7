"""The catalogue's longer label lists, in label order, with plain words for the codes."""

NEWSGROUPS = {
    "alt.atheism": "atheism",
    "comp.graphics": "computer graphics",
    "comp.os.ms-windows.misc": "Microsoft Windows",
    "comp.sys.ibm.pc.hardware": "PC hardware",
    "comp.sys.mac.hardware": "Mac hardware",
    "comp.windows.x": "X Window System",
    "misc.forsale": "for sale",
    "rec.autos": "cars",
    "rec.motorcycles": "motorcycles",
    "rec.sport.baseball": "baseball",
    "rec.sport.hockey": "hockey",
    "sci.crypt": "cryptography",
    "sci.electronics": "electronics",
    "sci.med": "medicine",
    "sci.space": "space",
    "soc.religion.christian": "Christianity",
    "talk.politics.guns": "guns",
    "talk.politics.mideast": "Middle East",
    "talk.politics.misc": "politics",
    "talk.religion.misc": "religion",
}
DBPEDIA = (
    "company",
    "educational institution",
    "artist",
    "athlete",
    "office holder",
    "means of transportation",
    "building",
    "natural place",
    "village",
    "animal",
    "plant",
    "album",
    "film",
    "written work",
)
YAHOO = (
    "Society & Culture",
    "Science & Mathematics",
    "Health",
    "Education & Reference",
    "Computers & Internet",
    "Sports",
    "Business & Finance",
    "Entertainment & Music",
    "Family & Relationships",
    "Politics & Government",
)
_REUTERS = """acq alum barley bop carcass castor-oil cocoa coconut coconut-oil coffee copper copra-cake corn
    cotton cotton-oil cpi cpu crude dfl dlr dmk earn fuel gas gnp gold grain groundnut groundnut-oil
    heat hog housing income instal-debt interest ipi iron-steel jet jobs l-cattle lead lei lin-oil
    livestock lumber meal-feed money-fx money-supply naphtha nat-gas nickel nkr nzdlr oat oilseed orange
    palladium palm-oil palmkernel pet-chem platinum potato propane rand rape-oil rapeseed reserves
    retail rice rubber rye ship silver sorghum soy-meal soy-oil soybean strategic-metal sugar sun-meal
    sun-oil sunseed tea tin trade veg-oil wheat wpi yen zinc"""
REUTERS = tuple(_REUTERS.split())
REUTERS_WORDS = {
    "acq": "acquisitions",
    "alum": "aluminium",
    "bop": "balance of payments",
    "cpi": "consumer prices",
    "cpu": "capacity utilisation",
    "crude": "crude oil",
    "dfl": "Dutch guilder",
    "dlr": "dollar",
    "dmk": "Deutsche Mark",
    "earn": "earnings",
    "gas": "gasoline",
    "gnp": "gross national product",
    "heat": "heating oil",
    "instal-debt": "instalment debt",
    "interest": "interest rates",
    "ipi": "industrial production",
    "jet": "jet fuel",
    "l-cattle": "live cattle",
    "lei": "leading economic indicators",
    "lin-oil": "linseed oil",
    "money-fx": "foreign exchange",
    "nat-gas": "natural gas",
    "nkr": "Norwegian krone",
    "nzdlr": "New Zealand dollar",
    "pet-chem": "petrochemicals",
    "rape-oil": "rapeseed oil",
    "ship": "shipping",
    "sun-meal": "sunflower meal",
    "sun-oil": "sunflower oil",
    "sunseed": "sunflower seed",
    "veg-oil": "vegetable oil",
    "wpi": "wholesale prices",
}
