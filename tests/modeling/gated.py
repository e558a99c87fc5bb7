"""A model that a test can catch in mid-training, however fast the machine."""

import os
import time
from dataclasses import replace
from pathlib import Path

from modeling.core.recommenders.serenenhance import Base
from modeling.core.training import trainer


class Gated(Base):
    """Waits after its second epoch for as long as the data folder holds a file called gate."""

    @classmethod
    def fit_together(cls, models, trainings):
        trainer.CHECKPOINT_SECONDS = 0
        (training,) = trainings

        def listener(epoch):
            training.journal.listener(epoch)
            while epoch.number == 2 and Path(os.environ["SERENLAB_HOME"], "gate").exists():
                time.sleep(0.1)

        journal = replace(training.journal, listener=listener)
        super().fit_together(models, [replace(training, journal=journal)])
