"""The surface graph as GraphML, which holds only numbers, booleans and text."""

import json

import networkx as nx


def to_graphml(graph: nx.Graph) -> str:
    plain = nx.Graph()
    for node, surface in graph.nodes(data=True):
        numbers = {name: surface[name] for name in ("offset", "planar", "plane", "area", "confidence", "measured")}
        normal = {f"normal_{axis}": float(value) for axis, value in zip("xyz", surface["normal"], strict=True)}
        words = {"role": str(surface["role"]), "facing": str(surface["facing"]), "polygon": surface["polygon"].wkt}
        optional = {name: surface[name] for name in ("residual", "object") if surface[name] is not None}
        if "sightings" in surface:  # a scan's
            optional |= {
                f"centre_{axis}": float(value) for axis, value in zip("xyz", surface["centre"], strict=True)
            }
            optional["sightings"] = json.dumps(surface["sightings"])
        plain.add_node(node, **numbers, **normal, **words, name=surface["name"], **optional)
    for a, b, edge in graph.edges(data=True):
        if "votes" in edge:
            more = {"votes": json.dumps(edge["votes"])} | (
                {} if edge["front"] is None else {"front": edge["front"]}
            )
        else:
            more = {
                "borders": json.dumps([vars(border) | {"line": border.line.wkt} for border in edge["borders"]])
            }
        plain.add_edge(a, b, kind=str(edge["kind"]), touches=edge["touches"], **more)
    return "\n".join(nx.generate_graphml(plain, named_key_ids=True))
