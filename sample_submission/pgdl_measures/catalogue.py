"""Every measure's name, with its module and its paper. Importing this loads no TensorFlow."""

_RUNNER_UP = "robustness", "Aithal et al., arXiv 2101.06459"
_WINNER = "winner", "Natekar and Sharma, arXiv 2012.02775"
_THIRD = "graphs", "Lassance et al., arXiv 2011.12737"
_ORGANISERS = "Jiang et al., PMLR 133"
_FANTASTIC = "Jiang et al., arXiv 1912.02178"

MEASURES = {
    "gap_estimate": ("estimate", "this project; see docs/gap-estimate.md"),
    "augmentations": _RUNNER_UP,
    "augmentations_1": _RUNNER_UP,
    "augmentations_2": _RUNNER_UP,
    "augmentations_3": _RUNNER_UP,
    "dbi_mixup": _WINNER,
    "mixup_margin": _WINNER,
    "augment_margin": _WINNER,
    "vpm": _THIRD,
    "vr": _THIRD,
    "wcv": _THIRD,
    "distance_from_init": ("baselines", _ORGANISERS),
    "vc_dim": ("baselines", _ORGANISERS),
    "jacobian_norm": ("baselines", _ORGANISERS),
    "sharpness": ("flatness", _ORGANISERS),
    "gi": ("response", "Schiff et al., arXiv 2106.04765"),
    "pal": ("response", "Schiff et al., arXiv 2106.04765"),
    "kv_margin": ("margin_measures", "Chuang et al., arXiv 2106.03314"),
    "kv_gn_margin": ("margin_measures", "Chuang et al., arXiv 2106.03314"),
    "constrained_margin": ("margin_measures", "Mouton et al., arXiv 2308.15466"),
    "margin_distribution": ("margin_measures", "Jiang et al., ICLR 2019"),
    "spectral_over_margin": ("norms", _FANTASTIC),
    "frobenius_over_margin": ("norms", _FANTASTIC),
    "path_norm": ("norms", _FANTASTIC),
    "pac_bayes_flatness": ("flatness", _FANTASTIC),
    "worst_case_sharpness": ("flatness", _FANTASTIC),
}

# These keep their submitted sign, and are larger for models that they expect to generalize better.
LARGER_IS_BETTER = {"augmentations", "augmentations_1", "augmentations_2", "augmentations_3", "sharpness"}

# This augments images with TensorFlow, whatever the model's framework.
NEEDS_TENSORFLOW = {"augment_margin"}

# What each of the runner-up's submissions 1, 2 and 3 charges for a change of class.
PENALTIES = {
    "flip": (6, 6, 6),
    "saturation": (1, 1, 1),
    "crop_and_resize": (3, 2, 2),
    "sobel": (2, 3, 3),
    "brightness": (1, 1, 1),
    "flip+saturation": (12, 9, 12),
    "random_erasing": (0, 0, 2),
    "virtual_adversarial": (3, 0, 0),
}
