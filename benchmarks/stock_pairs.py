"""The baseline's pair models: stock PyTorch layers on padded batches, at the papers' sizes."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from benchmarks.stock_texts import WIDTH, Attention, Stock, mask_of, masked_max, masked_softmax, padded, recur
from lightning_text.layers.matching import without_shared_words
from lightning_text.ops.batch import Batch, Text


def align(scores: Tensor, a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> tuple[Tensor, Tensor]:
    return masked_softmax(scores, b_mask[:, None]) @ b, masked_softmax(scores.mT, a_mask[:, None]) @ a


class ESIM(Stock):
    def __init__(self, words: int, classes: int) -> None:
        super().__init__(words)
        self.encoder, self.composer = (nn.LSTM(300, 300, bidirectional=True) for _ in range(2))
        self.project = nn.Sequential(nn.Linear(2400, 300), nn.ReLU(), nn.Dropout(0.2))
        layers = nn.Dropout(0.2), nn.Linear(2400, 300), nn.Tanh(), nn.Dropout(0.2), nn.Linear(300, classes)
        self.head = nn.Sequential(*layers)

    def forward(self, first: Tensor, m: Tensor, second: Tensor, n: Tensor) -> Tensor:
        a, b = (recur(self.encoder, self.dropped(self.embed(ids)), size) for ids, size in ((first, m), (second, n)))
        pooled = []
        for x, y, size in zip((a, b), align(a @ b.mT, a, b, mask_of(m), mask_of(n)), (m, n)):
            v = recur(self.composer, self.project(torch.cat([x, y, x - y, x * y], 2)), size)
            pooled += [v.sum(1) / size[:, None], masked_max(v, mask_of(size))]
        return self.head(torch.cat(pooled, 1))


class DRCN(Stock):
    def __init__(self, words: int, classes: int) -> None:
        super().__init__(words)
        self.fixed = nn.Embedding(words, WIDTH).requires_grad_(False)
        self.characters, self.spell = nn.Embedding(128, 16, padding_idx=0), nn.Conv1d(16, 32, 5, padding=2)
        self.rnns = nn.ModuleList(nn.LSTM(width, 100, bidirectional=True) for width in (633, 1033, 1433, 200, 600))
        self.encoders = nn.ModuleDict({"2": nn.Linear(1833, 200), "4": nn.Linear(1000, 200)})
        self.decoders = nn.ModuleDict({"2": nn.Linear(200, 1833), "4": nn.Linear(200, 1000)})
        self.head = nn.Sequential()
        for _ in range(2):
            self.head.extend([nn.Dropout(0.2), nn.Linear(1000, 1000, bias=False), nn.BatchNorm1d(1000), nn.ReLU()])
        self.head.extend([nn.Dropout(0.2), nn.Linear(1000, classes)])

    def inputs(self, batch: Batch) -> tuple[Tensor, ...]:
        def spelled(text: Text) -> Tensor:
            words = [torch.tensor([ord(c) % 128 for c in word]) for row in text.tokens() for word in row]
            return text.layout.pad(pad_sequence(words, batch_first=True))

        return *super().inputs(batch), *map(spelled, batch.sides)

    def loss(self, labels: Tensor, *inputs: Tensor) -> Tensor:
        first, m, second, n, *spellings = inputs
        masks, xs, loss = (mask_of(m), mask_of(n)), [], torch.zeros((), device=labels.device)
        for ids, other, other_mask, letters in zip((first, second), (second, first), masks[::-1], spellings):
            letters = letters.flatten(0, 1)
            spelled = self.spell(self.characters(letters).mT).masked_fill(letters[:, None] == 0, -1).max(2).values
            flag = ((ids[:, :, None] == other[:, None]) & other_mask[:, None]).any(2, keepdim=True)
            x = torch.cat([self.embed(ids), self.fixed(ids), spelled.unflatten(0, ids.shape)], 2)
            xs.append(torch.cat([self.dropped(x), flag], 2))
        for layer, rnn in enumerate(self.rnns):
            a, b = (recur(rnn, x, size) for x, size in zip(xs, (m, n)))
            attended = align(F.normalize(a, dim=2) @ F.normalize(b, dim=2).mT, a, b, *masks)
            xs = [torch.cat(parts, 2) for parts in zip((a, b), attended, xs)]
            if (key := str(layer)) in self.encoders:
                codes = [self.encoders[key](x).relu() for x in xs]
                for x, code, mask in zip(xs, codes, masks):
                    loss = loss + F.mse_loss(self.decoders[key](code[mask]), x.detach()[mask]) / 2
                xs = [F.dropout(code, 0.2) for code in codes]
        p, q = map(masked_max, xs, masks)
        return loss + F.cross_entropy(self.head(torch.cat([p, q, p + q, p - q, (p - q).abs()], 1)), labels)


class MwAN(Stock):
    def __init__(self, words: int, classes: int) -> None:
        super().__init__(words, frozen=True)
        self.read_q, self.read_p, self.read_mix = (nn.GRU(300, 150, bidirectional=True) for _ in range(3))
        self.concat_q, self.concat_p, self.dot, self.minus = (nn.Linear(300, 150, bias=False) for _ in range(4))
        self.bilinear = nn.Linear(300, 300, bias=False)
        self.contexts = nn.ModuleList(nn.Linear(150, 1, bias=False) for _ in range(3))
        self.gates = nn.ModuleList(nn.Linear(600, 600, bias=False) for _ in range(4))
        self.rnns = nn.ModuleList(nn.GRU(600, 150, bidirectional=True) for _ in range(4))
        self.mix, self.pool_q, self.pool_p = Attention(300, 150), Attention(300, 150), Attention(300, 150, query=True)
        self.head = nn.Sequential(nn.Linear(300, 150), nn.Tanh(), nn.Dropout(0.1), nn.Linear(150, classes))

    def forward(self, first: Tensor, n: Tensor, second: Tensor, m: Tensor) -> Tensor:
        q = F.dropout(recur(self.read_q, self.dropped(self.embed(first)), n), 0.1)
        p = F.dropout(recur(self.read_p, self.dropped(self.embed(second)), m), 0.1)
        hidden = (
            self.concat_q(q)[:, None] + self.concat_p(p)[:, :, None],
            self.dot(q[:, None] * p[:, :, None]),
            self.minus(q)[:, None] - self.minus(p)[:, :, None],
        )
        scores = [context(x.tanh())[..., 0] for context, x in zip(self.contexts, hidden)] + [self.bilinear(p) @ q.mT]
        states = []
        for score, gate, rnn in zip(scores, self.gates, self.rnns):
            x = torch.cat([masked_softmax(score, mask_of(n)[:, None]) @ q, p], 2)
            states.append(recur(rnn, gate(x).sigmoid() * x, m))
        mixed = self.mix(torch.stack(states, 2).flatten(0, 1), m.new_ones((), dtype=torch.bool)).view_as(p)
        read = F.dropout(recur(self.read_mix, F.dropout(mixed, 0.1), m), 0.1)
        return self.head(self.pool_p(read, mask_of(m), self.pool_q(q, mask_of(n))))


class ABCNNBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention, self.convolve = (
            nn.Parameter(torch.randn(33, width) / 10),
            nn.Conv1d(2 * width, 50, 3, padding=2),
        )

    def forward(self, xs: list[Tensor], sizes: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        masks, wide = [mask_of(size) for size in sizes], [mask_of(size + 2) for size in sizes]
        grid = self._match(*xs, *masks)
        maps = (torch.cat([x, a @ self.attention[: a.shape[2]]], 2) for x, a in zip(xs, (grid, grid.mT)))
        cs = [self.convolve(x.mT).mT.tanh() * mask[..., None] for x, mask in zip(maps, wide)]
        grid = self._match(*cs, *wide)
        weights = grid.sum(2, keepdim=True), grid.sum(1)[..., None]
        outputs = [3 * F.avg_pool1d((c * a).mT, 3, 1).mT * mask[..., None] for c, a, mask in zip(cs, weights, masks)]
        return outputs, [(c * a).sum(1) / a.sum(1) for c, a in zip(cs, weights)]

    def _match(self, *parts: Tensor) -> Tensor:
        x, y, x_mask, y_mask = parts
        squares = x.square().sum(2)[:, :, None] + y.square().sum(2)[:, None] - 2 * x @ y.mT
        return (x_mask[:, :, None] & y_mask[:, None]) / (1 + squares.clamp(min=1e-8).sqrt())


class ABCNN3(Stock):
    """As for SICK: a second network on the pair without its shared words. Its features are made off the clock."""

    def __init__(self, words: int, classes: int) -> None:
        super().__init__(words, frozen=True)
        self.blocks = nn.ModuleList(ABCNNBlock(width) for width in (WIDTH, 50, WIDTH, 50))
        self.head = nn.Linear(12 + 4, classes)

    def inputs(self, batch: Batch) -> tuple[Tensor, ...]:
        sides = [padded(text) for text in (*batch.sides, *without_shared_words(batch).sides)]
        return tuple(part for ids, lengths in sides for part in (ids[:, :33], lengths.clamp(max=33)))

    def forward(self, *inputs: Tensor) -> Tensor:
        features = [size / 10 for size in inputs[1::2]]
        for start, network in ((0, self.blocks[:2]), (4, self.blocks[2:])):
            sizes = list(inputs[start + 1 : start + 4 : 2])
            xs = [self.embed(ids) * mask_of(size)[..., None] for ids, size in zip(inputs[start::2], sizes)]
            levels = [[x.sum(1) / size[:, None] for x, size in zip(xs, sizes)]]
            for block in network:
                xs, vectors = block(xs, sizes)
                levels.append(vectors)
            measures: list[Callable[..., Any]] = [F.cosine_similarity, F.pairwise_distance]
            features += [measure(*vectors) for vectors in levels for measure in measures]
        return self.head(torch.stack(features, 1))


class APCNN(Stock):
    """Scores a step's wrong answers without gradients, then reruns each question's hardest."""

    def __init__(self, words: int, classes: int) -> None:
        super().__init__(words)
        self.convolve, self.bilinear = nn.Conv1d(WIDTH, 400, 4), nn.Parameter(torch.randn(400, 400) / 400)

    def inputs(self, batch: Batch) -> tuple[Tensor, ...]:
        return *super().inputs(batch), torch.from_numpy(batch.contests)

    def forward(self, first: Tensor, m: Tensor, second: Tensor, n: Tensor) -> Tensor:
        q_mask, a_mask = mask_of(m), mask_of(n)
        q, a = (
            self.convolve(F.pad((self.embed(ids[:, : mask.shape[1]]) * mask[..., None]).mT, (1, 2))).mT
            for ids, mask in ((first, q_mask), (second, a_mask))
        )
        grid = (q @ self.bilinear @ a.mT).tanh()
        question = masked_softmax(masked_max(grid.mT, a_mask), q_mask)[:, None] @ q
        answer = masked_softmax(masked_max(grid, q_mask), a_mask)[:, None] @ a
        return F.cosine_similarity(question[:, 0], answer[:, 0])

    def loss(self, labels: Tensor, *inputs: Tensor) -> Tensor:
        *sides, contests = inputs
        with torch.no_grad():
            scores = self(*(part[labels == 0] for part in sides))
        starts = contests.cumsum(0) - contests
        hardest = pad_sequence(list(scores.split((contests - 1).tolist())), True, -torch.inf).argmax(1) + starts + 1
        correct, wrong = self(*(part[torch.cat([starts, hardest])] for part in sides)).chunk(2)
        return F.relu(0.5 - correct + wrong).mean()
