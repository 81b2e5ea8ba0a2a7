"""The plans of the graphs that were used last."""

import operator
import os
import threading
from typing import NamedTuple

from allfold.torch._checks import check_count
from allfold.torch._graph import Edges, Graph, Shape, plan_graph


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    plans: int
    memory: int
    max_plans: int
    max_memory: int


class PlanCache:
    """A plan is found by comparing every index, so no change to a tensor can make it stale."""

    def __init__(self) -> None:
        # Latest first. It is replaced and never changed, so that it can be searched unlocked.
        self._graphs: tuple[Graph, ...] = ()
        self._max_plans = 8
        self._max_memory = 1 << 30
        self._hits = self._misses = 0
        self._renew_lock()
        os.register_at_fork(after_in_child=self._renew_lock)

    def info(self) -> CacheInfo:
        with self._lock:
            held = len(self._graphs), sum(graph.memory for graph in self._graphs)
            return CacheInfo(self._hits, self._misses, *held, self._max_plans, self._max_memory)

    def clear(self) -> None:
        """Drops the plans and the counts. A backward pass that is still to come keeps its plan."""
        with self._lock:
            self._graphs = ()
            self._hits = self._misses = 0

    def limit(self, *, plans: int | None = None, memory: int | None = None) -> None:
        """Sets the most plans, and the most bytes, that are kept. 0 switches the cache off."""
        with self._lock:
            plans = self._max_plans if plans is None else operator.index(plans)
            memory = self._max_memory if memory is None else operator.index(memory)
            check_count("plans", plans)
            check_count("memory", memory)
            self._max_plans, self._max_memory = plans, memory
            self._keep(self._graphs)

    def _find(self, edges: Edges, shape: Shape) -> Graph:
        for graph in self._graphs:
            if graph.matches(edges, shape):
                is_hit = True
                break
        else:
            graph, is_hit = plan_graph(edges, shape), False
        with self._lock:
            self._hits += is_hit
            self._misses += not is_hit
            if not self._graphs or self._graphs[0] is not graph:
                self._keep((graph, *(other for other in self._graphs if other is not graph)))
        return graph

    def _keep(self, graphs: tuple[Graph, ...]) -> None:
        kept: list[Graph] = []
        room = self._max_memory
        for graph in graphs:
            if len(kept) < self._max_plans and graph.memory <= room:
                kept.append(graph)
                room -= graph.memory
        self._graphs = tuple(kept)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()


plan_cache = PlanCache()
