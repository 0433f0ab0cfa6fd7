"""What the messages between two layers cost, which depends on the mappings of both.

A strip of 6 pixels is one message if its producer's tiles are the same 6 pixels, and two if it
straddles two tiles. If the producer splits its channels in two and the reader does not, it is 12.
Each message holds up both ends.

A strategy prices its mappings for typical neighbours. Here that is corrected for the real ones,
wherever a window layer reads the images of other window layers as they are.
"""

from typing import NamedTuple

import numpy as np

from pimdsl.ir.elements import bits_per_element
from pimdsl.ir.shapes import ceil_div
from pimdsl.ir.syntax import Ints
from pimdsl.strategies import Geometry
from pimdsl.strategies.layer import WindowOp
from pimdsl.target.integers import bytes_for
from pimdsl.transforms.spatial_plan_resources.network import Actor
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, Table, picked


class _Edges(NamedTuple):
    """Arrays with an element for each pair of a producer and a reader."""

    producer: Ints
    reader: Ints
    channels: Ints
    all_channels: Ints
    """The producer's, and those of the reader's whole input."""
    element_bytes: Ints
    width: Ints
    stride: Ints
    pad: Ints


def _geometry(actor: Actor) -> Geometry | None:
    return Geometry.of(op) if isinstance(op := actor.unmapped_op, WindowOp) else None


def _edges(table: CandidateTable) -> _Edges:
    index = {actor: number for number, actor in enumerate(table.actors)}
    geometry = {actor: found for actor in table.actors if (found := _geometry(actor))}
    rows = []
    for reader, own in geometry.items():
        made = [geometry[each] for each in reader.suppliers if each in geometry]
        if reader.op is None or sum(each.outputs for each in made) != own.channels:
            continue
        if any(each.result[:3] != own.image[:3] for each in made):
            continue
        size = bytes_for(bits_per_element(reader.op.operands[0], table.chip))
        shape = own.channels, size, own.image[2], own.window.strides[1], own.window.pads[1]
        for producer, each in zip(reader.suppliers, made, strict=True):
            rows.append((index[producer], index[reader], each.outputs, *shape))
    return _Edges(*np.array(rows, np.int64).reshape(-1, len(_Edges._fields)).T)


class Transfers:
    def __init__(self, table: CandidateTable):
        self._table, self._edges, count = table, _edges(table), len(table.actors)
        self._tile, self._parts, self._pixels, self._channels = (
            np.maximum(table.column(name), 1).astype(np.int64)
            for name in ("tile", "output_parts", "strip_pixels", "strip_channels")
        )
        # A strategy's estimate has one delivery of its results, however many plans read them.
        is_reader = np.bincount(self._edges.reader, minlength=count) > 0
        edges_out = np.bincount(self._edges.producer, minlength=count)
        deliveries = np.maximum([actor.readers for actor in table.actors], 1) - edges_out
        self._own_ns = (deliveries[:, None] - 1) * table.column("sending")
        self._own_ns -= is_reader[:, None] * table.column("receiving")

    def extra_ns(self, picks: Ints) -> Table:
        """For each actor, how much busier each of its groups is than its strategy said."""
        edges, count = self._edges, len(picks)
        sent_ns, received_ns = self._edge_ns(edges, picks[edges.producer], picks[edges.reader])
        total_ns = np.bincount(edges.producer, sent_ns, count)
        total_ns = total_ns + np.bincount(edges.reader, received_ns, count)
        groups = np.maximum(picked(self._table.groups, picks), 1)
        return picked(self._own_ns, picks) + total_ns / groups

    def extra_ns_of_all(self, picks: Ints) -> Table:
        """The same for each candidate of each actor, if its neighbours keep their picks."""
        edges, own = (
            _Edges(*(each[:, None] for each in self._edges)),
            np.arange(self._tile.shape[1]),
        )
        total_ns = np.zeros(self._tile.shape)
        np.add.at(total_ns, self._edges.producer, self._edge_ns(edges, own, picks[edges.reader])[0])
        np.add.at(total_ns, self._edges.reader, self._edge_ns(edges, picks[edges.producer], own)[1])
        return self._own_ns + total_ns / np.maximum(self._table.groups, 1)

    def extra_ns_around(self, actor: int, picks: Ints) -> Table:
        """The same for each candidate of one actor, but with both ends of its messages."""
        near = (self._edges.producer == actor) | (self._edges.reader == actor)
        edges = _Edges(*(each[near, None] for each in self._edges))
        own = np.arange(self._tile.shape[1])
        ends = (np.where(end == actor, own, picks[end]) for end in (edges.producer, edges.reader))
        total_ns = np.sum(self._edge_ns(edges, *ends), axis=(0, 1))
        return self._own_ns[actor] + total_ns / np.maximum(self._table.groups[actor], 1)

    def _edge_ns(self, edges: _Edges, made_by: Ints, read_by: Ints) -> tuple[Table, Table]:
        """The time of all the producer's groups together, and of all the reader's."""
        producer, reader = (edges.producer, made_by), (edges.reader, read_by)
        tile, made = self._tile[producer], ceil_div(edges.channels, self._parts[producer])
        pixels, wanted = self._pixels[reader], self._channels[reader]

        # Strips begin at multiples of `step`, less a halo, and so do the producer's tiles.
        own_pixels = self._tile[reader] * edges.stride
        step, halo = np.gcd(own_pixels, tile), edges.pad * (pixels > own_pixels)
        borders = (ceil_div(pixels - halo, step) + ceil_div(halo, step) - 1) * step / tile
        pixels = np.minimum(pixels, edges.width)
        pieces = np.minimum(1 + borders, ceil_div(edges.width, tile))
        # Unless both ends keep the same channels together, each pixel is a message of its own.
        size = np.where(made == wanted, pixels * wanted / pieces, np.minimum(made, wanted))
        elements = (
            self._table.strips[reader] * pixels * wanted * edges.channels / edges.all_channels
        )

        costs, size_bytes = self._table.costs.at(bits=8), np.ceil(size * edges.element_bytes)
        received_ns = costs.receive(size_bytes, costs.chip.network.mean_latency)
        sent_ns = received_ns - costs.local_write(size_bytes)
        return elements / size * sent_ns, elements / size * received_ns
