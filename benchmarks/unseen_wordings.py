"""Prompts that a model wrote without seeing those of training. They chose no setting."""

FOR_KINDS = {
    "vineyard": [
        "Outline every vineyard block in this orthophoto.",
        "where are the vineyards?",
        "vineyard mask",
        "Could you highlight the parcels planted with grapevines?",
        "I need the area under vines for a canopy survey.",
        "Map the wine-growing plots, please.",
        "grape fields only",
        "Which parts of this tile are vineyard?",
        "Extract vineyard parcels from the drone mosaic",
        "show me where grapes are being grown",
        "Delineate the land used for viticulture.",
        "Hi, can I get a layer with just the vineyards? Thanks!",
    ],
    "paddy": [
        "Delineate the rice paddies in this scene.",
        "paddy fields",
        "Where is rice being grown here?",
        "Please produce a mask of the paddy parcels.",
        "find all the rice fields",
        "I'm estimating rice acreage, so mark the paddies for me.",
        "Can you pick out the plots under rice cultivation?",
        "rice paddy extent pls",
        "Label each pixel that belongs to a paddy.",
        "Which of these fields are rice paddies?",
        "Just the paddy land, nothing else.",
        "I'd like the wet rice fields outlined on this UAV image.",
    ],
    "grass": [
        "Highlight the pastures.",
        "grassland mask please",
        "Which fields are meadow?",
        "Map the grazing land on this farm.",
        "can you find the grass fields in this picture",
        "I need all pasture and meadow parcels outlined.",
        "hay meadows",
        "Show where the agricultural grassland is.",
        "Would you mind marking the fields that are under grass?",
        "Extract the grassy paddocks from the orthomosaic.",
        "pasture only, thanks",
        "For a forage inventory, give me the extent of the grassland.",
    ],
    "green": [
        "Mark the arable fields with a green crop on them.",
        "green crops",
        "Where are crops actively growing?",
        "Please outline the fields with a green crop canopy.",
        "show cropland that's currently green",
        "I want a mask of the growing arable crops.",
        "Can you identify the plots where the crop is up and green?",
        "Extract green cropland from this flight.",
        "standing green crop, mask only",
        "Which arable parcels are green at the moment?",
        "Map the fields of growing crops so I can plan scouting.",
        "could you pick out the green arable land for me",
    ],
    "bare": [
        "Map the bare soil fields.",
        "bare soil / stubble",
        "Which fields are bare right now?",
        "Please highlight the ploughed land with nothing growing on it.",
        "find the stubble fields",
        "I need a mask of exposed soil on farmland for an erosion study.",
        "Can you outline the parcels that are just bare earth?",
        "Show the harvested fields where only stubble or soil is left.",
        "unvegetated arable land",
        "Delineate the tilled, bare plots in this image.",
        "where's the bare cropland",
        "Give me a bare-field layer, thank you.",
    ],
}

FOR_ALL_BUT = {
    "vineyard": [
        "Map all the farmland except the vineyards.",
        "agricultural land, no vineyards",
        "Could you outline the fields but leave out the grapevines?",
        "I need every farm parcel that isn't a vineyard.",
        "Exclude vines and mark the rest of the farmland.",
    ],
    "paddy": [
        "Highlight all agricultural land other than rice paddies.",
        "farmland minus paddy",
        "Which fields here are not rice fields?",
        "Please mask the farmland, skipping the paddies.",
        "I already have the rice mapped, so give me all the other farmland.",
    ],
    "grass": [
        "Outline the farmland, excluding pasture and meadow.",
        "all fields but not grassland",
        "Can you show the agricultural land apart from the pastures?",
        "Ignore the meadows and map every other field.",
        "I'd like a farmland mask with the grass fields removed.",
    ],
    "green": [
        "Mark all farmland except fields with green crops.",
        "farmland without the green cropland",
        "Could you map every field other than those with a growing arable crop?",
        "Leave out the green arable fields; I want the remaining agricultural land.",
        "show all farm parcels besides the green crop ones",
    ],
    "bare": [
        "Extract the farmland but omit the bare soil.",
        "all fields excluding bare ground and stubble",
        "Which agricultural parcels are not bare?",
        "Please outline all farmland, with the exception of the stubble and bare fields.",
        "I want the whole farmed area, just don't include bare earth.",
    ],
}

FOR_FARMLAND = [
    "Map all agricultural land in this image.",
    "farmland",
    "Where is the farmland in this scene?",
    "Please outline every field, whatever is growing on it.",
    "give me a mask of the farmed area",
    "Can you separate agricultural land from everything else?",
    "I need the total extent of farmland on this orthomosaic.",
    "all farm fields pls",
    "Which parts of the photo are used for agriculture?",
    "Delineate the agricultural parcels, all types.",
    "Highlight any land that is being farmed.",
    "Hello, I'd like a farmland layer for this drone survey. Thanks.",
]

DESCRIPTIONS = [
    "An aerial view of a rural valley.",
    "Vineyards cover the slope above a small village.",
    "drone photo, overcast, early spring",
    "Flooded rice paddies lie on both sides of an irrigation canal.",
    (
        "This orthomosaic was captured in late August from 120 m. Most of the cereal has been "
        "harvested, leaving stubble. A gravel track runs along the northern edge."
    ),
    "A farmhouse and two barns surrounded by pasture.",
    "The image shows a patchwork of green and brown fields divided by hedgerows.",
    (
        "A river bends through the centre of the frame. There are meadows on the left bank and "
        "dense woodland on the right."
    ),
    "suburban edge with a few greenhouses",
    "The soil is dark and freshly ploughed, with tractor marks still visible.",
    (
        "Our trial site sits on a flat coastal plain. Winter wheat was sown in October and is "
        "now tillering. The neighbouring plots belong to a dairy farm."
    ),
    "Nadir RGB tile at 10 cm per pixel, with long shadows in the east.",
    "A motorway crosses open countryside next to an industrial estate.",
    (
        "Terraces step down the hillside. The lower ones hold rice, while the upper ones have "
        "been abandoned and are turning to scrub. It rained the day before the flight."
    ),
    "There are rows of vines in the south and a bare field beside the reservoir.",
]

BEYOND_THE_MODEL = [
    "Segment the maize fields.",
    "Where is the soybean?",
    "Outline the olive groves, please.",
    "sugar beet parcels",
    "Separate the wheat from the barley.",
    "Can you map the cotton in this image?",
    "find the potato plots",
    "Highlight the tea plantations.",
    "Mark all the buildings.",
    "road network mask",
    "Show me the rivers and ponds.",
    "Could you delineate the forest?",
    "Detect the solar panels.",
    "count the cattle in the pasture",
    "Where are the tractors and other vehicles?",
    "Trace the power lines.",
    "Highlight the vines infected with downy mildew.",
    "Which fields are short of nitrogen?",
    "Map the crops under drought stress.",
    "show only the certified organic farmland",
    "Mark the paddies that will yield more than six tonnes per hectare.",
    "Please find the areas where soil pH is below 5.5.",
    "Segment the fields that were sprayed last week.",
    "Outline just the Merlot blocks.",
    "I need the parcels owned by the cooperative.",
]

NONSENSE = [
    "asdkfj qwpeoi zxmcn",
    "blorft snazzle wibbet",
    "xxxxxxxxxx",
    "7h3k 99q z0p1",
    "?!;; ## ~~",
    "Fremble the quazzic dorps.",
    "jjjkkl;;l hhg",
    "ooga plim tarvu nekk sool",
    "qzvtrw",
    "mrrp 42 glx_vv &&& tuut",
]
