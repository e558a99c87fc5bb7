from labeling.providers.base import Provider
from labeling.providers.pool import Pool

PROVIDERS: dict[str, Provider] = {"pool": Pool()}
