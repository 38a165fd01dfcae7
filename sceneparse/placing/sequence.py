"""Places photos that were taken in order, on a turn or a walk, as far as they overlap."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice

import cv2
import networkx as nx
import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import Array
from sceneparse.placing.adjusting import Cameras, adjusted
from sceneparse.placing.glimpses import Glimpse
from sceneparse.placing.links import QUARTER_TURNS, Link, degrees_of, link_between

AXES = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # of the room, in the world of placed photos; up is last
_SKIPPED = 2  # stray photos that may lie between two that are linked
_TRIES = 6  # for each photo, of pairs that might join two runs
_CONTRADICTS, _AGREES, _SAME_VIEW = 25.0, 5.0, 40.0  # degrees
_UNEVEN, _IN_STEP = (
    0.45,
    0.75,
)  # how far a turn's step may stray from the usual one, and the strength that it needs
_DRIFT_METRES, _ON_THE_SPOT = 1.0, 0.06
_WRONG_LENS = 0.04  # a log ratio past which links were missed; twice that spoils those that were found


def placed(glimpses: Sequence[Glimpse]) -> tuple[list[Array | None], float]:
    """Each photo's pose in a world whose y is up, or None; and the factor on the shared focal length."""
    zoom, (numbers, cameras) = 1.0, _largest_group(glimpses)
    if abs(np.log(cameras.zoom)) > _WRONG_LENS * (1 + (len(numbers) == len(glimpses))):
        zoom = cameras.zoom
        numbers, cameras = _largest_group([glimpse.zoomed(zoom) for glimpse in glimpses])
    if np.linalg.norm(cameras.places - cameras.places.mean(0), axis=-1).mean() < _ON_THE_SPOT:
        cameras = replace(cameras, places=0 * cameras.places)
    poses = {number: cameras.pose(index, glimpses[number].turn) for index, number in enumerate(numbers)}
    return [poses.get(number) for number in range(len(glimpses))], zoom * cameras.zoom


def _largest_group(glimpses: Sequence[Glimpse]) -> tuple[list[int], Cameras]:
    """The numbers of the largest group of linked photos, and their cameras. The world's y is up."""
    graph = _trusted(_linked(glimpses))
    group = max(
        nx.connected_components(graph), key=lambda own: (len(own), sum(len(glimpses[n].segments) for n in own))
    )
    numbers = sorted(group)
    glimpses = [glimpses[number] for number in numbers]
    links = [link.renumbered(numbers) for _, _, link in graph.subgraph(group).edges(data="link")]
    cameras = Cameras.along(links, len(numbers))
    cameras = _on_axes(adjusted(cameras, glimpses, links, on_axes=False), glimpses)
    links += _returns(cameras, glimpses, links)
    return numbers, adjusted(cameras, glimpses, links, on_axes=True)


def _linked(glimpses: Sequence[Glimpse]) -> nx.Graph:
    count, graph, runs = len(glimpses), nx.empty_graph(len(glimpses)), nx.utils.UnionFind(range(len(glimpses)))
    tried = set()

    def attempt(first: int, second: int, neighbours: bool) -> None:
        if first != second and (pair := frozenset((first, second))) not in tried:
            tried.add(pair)
            if link := link_between((first, second), glimpses[first], glimpses[second], neighbours):
                graph.add_edge(first, second, link=link)
                runs.union(first, second if link.sure else first)

    # The last photo of a turn is the first one's neighbour.
    for step in range(1, _SKIPPED + 2):
        for first in range(count):
            second = (first + step) % count
            before = [graph.get_edge_data(n, n + 1) for n in range(first, first + step)]
            if step == 1 or runs[first] != runs[second]:
                attempt(first, second, neighbours=True)
            elif all(before) and sum(degrees_of(edge["link"].motion) for edge in before) < _SAME_VIEW:
                attempt(first, second, neighbours=False)
    apart = (pair for pair in _likeliest_pairs(glimpses) if runs[pair[0]] != runs[pair[1]])
    for first, second in islice(apart, _TRIES * count) if len(list(runs.to_sets())) > 1 else ():
        attempt(first, second, neighbours=False)
    return graph


def _trusted(graph: nx.Graph) -> nx.Graph:
    """Without links that stronger ones contradict, or unsure ones that neither a loop nor the pace bears out."""
    links = {(a, b): link for a, b, link in graph.edges(data="link")}
    cameras = Cameras.along(list(links.values()), len(graph))
    graph.remove_edges_from(pair for pair, link in links.items() if not _is_plausible(link, cameras))
    steps = {pair: link for pair, link in links.items() if link.ends[1] - link.ends[0] == 1}
    turns = {pair: Rotation.from_matrix(link.motion[:3, :3]).as_rotvec() for pair, link in steps.items()}
    pace = np.median(list(turns.values()), 0) if len(turns) > 2 else np.zeros(3)

    def stands(pair: tuple[int, int]) -> bool:
        in_step = pair in steps and np.linalg.norm(turns[pair] - pace) < _UNEVEN * np.linalg.norm(pace)
        return links[pair].sure or bool(in_step and links[pair].strength > _IN_STEP)

    graph.remove_edges_from([pair for pair in nx.bridges(graph) if not stands((min(pair), max(pair)))])
    return graph


def _likeliest_pairs(glimpses: Sequence[Glimpse]) -> Iterator[tuple[int, int]]:
    """All pairs, those with the most similar colours first."""
    counts = [cv2.calcHist([own.thumbnail], [0, 1, 2], None, [10] * 3, [3.4, 5.7] * 3).ravel() for own in glimpses]
    colours = np.sqrt(counts / np.sum(counts, 1, keepdims=True))
    likeness = colours @ colours.T
    yield from sorted(combinations(range(len(glimpses)), 2), key=lambda pair: -likeness[pair])


def _is_plausible(link: Link, cameras: Cameras) -> bool:
    """Whether drift could explain how far it is from `cameras`."""
    first, second = map(cameras.pose, link.ends)
    off = np.linalg.inv(first) @ second @ link.motion
    return degrees_of(off) < _CONTRADICTS and bool(np.linalg.norm(off[:3, 3]) < _DRIFT_METRES)


def _on_axes(cameras: Cameras, glimpses: Sequence[Glimpse]) -> Cameras:
    """Turned to the axes that the most photos agree on."""
    opinions = np.array([glimpse.axes for glimpse in glimpses]) @ cameras.rotations.swapaxes(1, 2)
    traces = np.einsum("aij,qik,bkj->abq", opinions, QUARTER_TURNS, opinions, optimize=True).max(-1)
    degrees = np.degrees(np.arccos(((traces - 1) / 2).clip(-1, 1)))
    axes = opinions[np.exp(-((degrees / _AGREES) ** 2)).sum(1).argmax()]
    return Cameras(axes @ cameras.rotations, cameras.places @ axes.T, cameras.scales, cameras.zooms)


def _returns(cameras: Cameras, glimpses: Sequence[Glimpse], links: Sequence[Link]) -> list[Link]:
    """Links that close loops: from each photo to the most similar view that is many links away."""
    graph, found = nx.Graph([link.ends for link in links]), []
    looks = cameras.rotations[:, :, 2]
    for first in sorted(graph):
        degrees = np.degrees(np.arccos((looks @ looks[first]).clip(-1, 1)))
        apart = degrees / _SAME_VIEW + np.linalg.norm(cameras.places - cameras.places[first], axis=-1) / 2
        apart[list(nx.single_source_shortest_path_length(graph, first, 3))] = np.inf
        if apart[second := int(apart.argmin())] < 1:
            link = link_between((first, second), glimpses[first], glimpses[second], neighbours=False)
            if link and _is_plausible(link, cameras):
                graph.add_edge(first, second)
                found.append(link)
    return found
