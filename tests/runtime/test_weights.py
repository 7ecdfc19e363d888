from unittest.mock import Mock

import pytest

from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.parcels.options import SAM_MODELS
from uavcrop.runtime import weights


@pytest.mark.parametrize(
    "name", [*SAM_MODELS.values(), ModelConfig.dense_model, ModelConfig.language_model]
)
def test_a_default_model_is_looked_for_and_downloaded_at_one_commit(name, tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").touch()
    hub = Mock(side_effect=[FileNotFoundError, tmp_path])
    monkeypatch.setattr(weights, "snapshot_download", hub)
    monkeypatch.delenv(weights.FOLDER_VARIABLE, raising=False)
    assert weights.model_folder(name) == tmp_path
    in_cache, on_hub = (call.kwargs["revision"] for call in hub.call_args_list)
    assert in_cache == on_hub
    assert len(on_hub) == 40
