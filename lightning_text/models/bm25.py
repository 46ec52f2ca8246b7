"""Robertson and Zaragoza (2009), The Probabilistic Relevance Framework: BM25, the baseline that a search must beat."""

from lightning_text.models.overlap import Overlap
from lightning_text.text.search import SearchRole


class BM25(Overlap):
    """BM25 (Robertson and Zaragoza, 2009): searches a collection by the words that answers share with the question.

    Its counts are those of the collection that is searched. A pair on its own has none, and is scored as by `overlap`.
    """

    name = "bm25"
    tasks = ("retrieval",)
    home_task = "retrieval"
    limit = "It searches a collection of answers."

    def __init__(self) -> None:
        """It has no options: k1 is 1.5, and b is 0.75."""
        super().__init__()
        del self.hparams["keep_stop_words"]  # Or a checkpoint would pass it to this constructor.

    @property
    def search_role(self) -> SearchRole:
        return "bm25"
