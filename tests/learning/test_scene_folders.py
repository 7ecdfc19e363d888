from PIL import Image

from uavcrop.learning.scene_folders import scenes_in, training_scenes_in


def test_the_parts_of_a_data_set_are_found_in_any_letter_case(tmp_path):
    for split, count in [("Train", 3), ("VAL", 2), ("Test", 1)]:
        for kind, mode in [("img", "RGB"), ("lbl", "L")]:
            folder = tmp_path / split / "North" / kind
            folder.mkdir(parents=True)
            for number in range(count):
                Image.new(mode, (8, 8), "grey").save(folder / f"{number}.png")
    assert [scene.region for scene in scenes_in(tmp_path, ["test"])] == ["North"]
    training, validation = training_scenes_in(tmp_path, 0.5)
    assert (len(training), len(validation)) == (3, 2)
