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

INTENTS = """accept_reservations account_blocked alarm application_status apr are_you_a_bot balance bill_balance
    bill_due book_flight book_hotel calculator calendar calendar_update calories cancel cancel_reservation car_rental
    card_declined carry_on change_accent change_ai_name change_language change_speed change_user_name change_volume
    confirm_reservation cook_time credit_limit credit_limit_change credit_score current_location damaged_card date
    definition direct_deposit directions distance do_you_have_pets exchange_rate expiration_date find_phone
    flight_status flip_coin food_last freeze_account fun_fact gas gas_type goodbye greeting how_busy how_old_are_you
    improve_credit_score income ingredient_substitution ingredients_list insurance insurance_change interest_rate
    international_fees international_visa jump_start last_maintenance lost_luggage make_call maybe meal_suggestion
    meaning_of_life measurement_conversion meeting_schedule min_payment mpg new_card next_holiday next_song no
    nutrition_info oil_change_how oil_change_when order order_checks order_status pay_bill payday pin_change
    play_music plug_type pto_balance pto_request pto_request_status pto_used recipe redeem_rewards reminder
    reminder_update repeat replacement_card_duration report_fraud report_lost_card reset_settings
    restaurant_reservation restaurant_reviews restaurant_suggestion rewards_balance roll_dice rollover_401k routing
    schedule_maintenance schedule_meeting share_location shopping_list shopping_list_update smart_home spelling
    spending_history sync_device taxes tell_joke text thank_you time timer timezone tire_change tire_pressure
    todo_list todo_list_update traffic transactions transfer translate travel_alert travel_notification
    travel_suggestion uber update_playlist user_name vaccines w2 weather what_are_your_hobbies what_can_i_ask_you
    what_is_your_name what_song where_are_you_from whisper_mode who_do_you_work_for who_made_you yes"""
