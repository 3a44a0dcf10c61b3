"""Realistic inputs that need no download: a text, a photo and a speech-like sound."""

import numpy as np
import numpy.typing as npt
import scipy.signal
import skimage.data
import torch
from PIL import Image
from transformers import AutoTokenizer

TEXT = (
    "Maria Okafor left Lisbon on Monday to open the new office of Siemens in Nairobi. She was met "
    "at the airport by Daniel Weber, who had worked for the World Bank in Washington before he "
    "moved to Kenya. The two of them spent the week with engineers from the University of Cape "
    "Town, who are building a railway between the coast and Lake Victoria. According to Reuters, "
    "the first trains should run within three years, although the African Union has warned that "
    "heavy rain in Uganda could delay the work. On Friday the group flew north to Cairo, where "
    "Ahmed Hassan showed them a bridge over the Nile that his grandfather had helped to design. "
    "He told them that the steel had come by ship from Glasgow, and that the workers had slept in "
    "tents beside the river for two summers. Okafor later wrote to her colleague Yuki Tanaka in "
    "Osaka that she had learned more in that afternoon than in a year of meetings. She plans to "
    "return in April with a team from Toyota and the Red Cross, and hopes to visit Ethiopia and "
    "Tanzania on the way. Weber will stay behind to hire forty people, find a warehouse near the "
    "port of Mombasa, and report to the board in Munich before the end of the year."
)


def padded_tokens(repository: str, length: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids and attention mask. The last eighth is padding, so that the mask matters."""
    tokenizer = AutoTokenizer.from_pretrained(repository)
    text = tokenizer(TEXT, truncation=True, max_length=length - length // 8)
    batch = tokenizer.pad([text], padding="max_length", max_length=length, return_tensors="pt")
    return batch["input_ids"].int(), batch["attention_mask"].int()


def photo() -> torch.Tensor:
    """NASA's portrait of Eileen Collins (public domain), prepared as for ImageNet."""
    image = Image.fromarray(skimage.data.astronaut()).resize((224, 224), Image.Resampling.BICUBIC)
    pixels = (np.asarray(image) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.from_numpy(pixels).float().permute(2, 0, 1)[None].contiguous()


def vowels(seconds: int, rate: int) -> npt.NDArray[np.float32]:
    """Four syllables a second over faint noise: a buzz shaped by three formants."""
    rng = np.random.default_rng(0)
    time = np.arange(rate // 4) / rate
    syllables = []
    for _ in range(4 * seconds):
        sound = scipy.signal.sawtooth(2 * np.pi * rng.uniform(100, 160) * time * (1 - time / 3))
        formants = rng.uniform((300, 900, 2300), (800, 2200, 3000))
        voiced = sum(
            scipy.signal.lfilter(*scipy.signal.iirpeak(f, 8, fs=rate), sound) for f in formants
        )
        syllables.append(voiced * np.hanning(time.size))
    speech = np.concatenate(syllables)
    return np.asarray(speech + rng.normal(0, 1e-3, speech.size), np.float32)
