"""The item bank: an immutable, validated set of calibrated items."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from cdcat._bank import models as _models
from cdcat._bank.answers import Binary, Item, Several, require_few_chances
from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._bank.distributions import (
    chances_by_profile,
    full_table,
    items_from_tables,
    require_small_table,
)
from cdcat._bank.keywords import BankOptions as BankOptions
from cdcat._bank.keywords import joined_options, labelling, layout_of
from cdcat._bank.layout import Layout
from cdcat._bank.metadata import Value, metadata_columns
from cdcat._bank.models import Floats
from cdcat._bank.profiles import to_label
from cdcat._bank.retired import retired_items
from cdcat._bank.steps import items_from_steps
from cdcat._bank.structure import rows_of, structure_frame, structure_of
from cdcat._util.labelled import aligned, axis_labels, indexed, read_only
from cdcat._util.options import ErrorType, as_label, as_list, shown, suggestion, unique_labels
from cdcat.errors import BankError

if TYPE_CHECKING:
    import pandas as pd

MAX_ANSWER_CELLS = 2**30  # examinees by items, which take fewer bytes each

Derived = TypeVar("Derived")


class ItemBank:
    """Calibrated items, with the attributes that they need and the profiles that can occur.

    Build one with a class method such as `dina`, or with `cdcat.read_bank`. Each takes `q`, an
    array or DataFrame of items by attributes, and the keywords `items`, `attributes`, `prior`
    (profile string -> probability), `hierarchy` ((before, after) pairs) and `metadata` (column ->
    one value per item). Scalars broadcast, and whatever carries labels is matched by label.

    The rest of cdcat also reads `layout` (the Q-matrix and the profiles as bit masks),
    `flat_levels` (all `levels` end to end, each item's from its entry in `level_offsets`) and
    `several` (by position, the items that are not scored right or wrong).
    """

    def __init__(
        self,
        layout: Layout,
        models: tuple[str, ...],
        levels: Floats,
        options: BankOptions,
        several: Mapping[int, Several] = MappingProxyType({}),
    ) -> None:
        self.layout, self._models, self.several = layout, models, dict(several)
        self.level_offsets = read_only(_models.level_offsets(layout, models))
        self.flat_levels = read_only(levels)
        owners = np.repeat(np.arange(len(models)), np.diff(self.level_offsets))
        _models.require_probabilities(levels, "success probability", layout.items, owners)
        prior, n_profiles = options.get("prior"), len(layout.space)
        self._prior = read_only(
            np.full(n_profiles, 1 / n_profiles)
            if prior is None
            else layout.space.distribution(prior, "prior")
        )
        self._metadata = metadata_columns(options.get("metadata"), layout.items)
        require_few_chances(self.n_answers.max() if several else 0, len(levels))
        self._derived: dict[Hashable, Any] = {}

    @classmethod
    def dina(cls, q: Any, guess: Any, slip: Any, **options: Unpack[BankOptions]) -> ItemBank:
        """Items that need all of their attributes."""
        return cls.from_guess_slip(q, guess, slip, "dina", **options)

    @classmethod
    def dino(cls, q: Any, guess: Any, slip: Any, **options: Unpack[BankOptions]) -> ItemBank:
        """Items that need any one of their attributes."""
        return cls.from_guess_slip(q, guess, slip, "dino", **options)

    @classmethod
    def acdm(cls, q: Any, intercept: Any, effects: Any, **options: Unpack[BankOptions]) -> ItemBank:
        """Items on which each mastered attribute adds its effect to the chance of success."""
        return cls._additive("acdm", q, ("intercept", intercept), ("effects", effects), options)

    @classmethod
    def llm(cls, q: Any, intercept: Any, effects: Any, **options: Unpack[BankOptions]) -> ItemBank:
        """Items on which each mastered attribute adds its effect to the log odds of success."""
        return cls._additive("llm", q, ("intercept", intercept), ("effects", effects), options)

    @classmethod
    def rrum(cls, q: Any, baseline: Any, penalty: Any, **options: Unpack[BankOptions]) -> ItemBank:
        """Items on which each missing attribute multiplies the baseline chance by its penalty."""
        return cls._additive("rrum", q, ("baseline", baseline), ("penalty", penalty), options)

    @classmethod
    def gdina(cls, q: Any, probabilities: Any, **options: Unpack[BankOptions]) -> ItemBank:
        """Saturated items: for each, a mapping from reduced profile string to probability."""
        return cls.from_levels(q, probabilities, "gdina", **options)

    @classmethod
    def from_guess_slip(
        cls, q: Any, guess: Any, slip: Any, model: Any, **options: Unpack[BankOptions]
    ) -> ItemBank:
        """Items of one model, or one each. Additive items get equal effects on their scale."""
        layout = layout_of(q, options)
        guess, slip = aligned(guess, "guess", layout.items), aligned(slip, "slip", layout.items)
        _models.require_probabilities(guess, "guess", layout.items)
        _models.require_probabilities(slip, "slip", layout.items)
        models = _models.model_names(model, layout.items)
        return cls(
            layout, models, _models.spanning_levels(layout, models, guess, 1 - slip), options
        )

    @classmethod
    def from_levels(
        cls, q: Any, levels: Any, model: Any, **options: Unpack[BankOptions]
    ) -> ItemBank:
        """Items of one model, or one each, from their chances of success as `levels` gives them."""
        layout = layout_of(q, options)
        models = _models.model_names(model, layout.items)
        return cls(layout, models, _models.listed_levels(layout, models, levels), options)

    @classmethod
    def from_profiles(cls, q: Any, table: pd.DataFrame, **options: Unpack[BankOptions]) -> ItemBank:
        """Items from a DataFrame of success probabilities, items by profile strings."""
        q, table = indexed(q, "q"), indexed(table, "table")
        columns = axis_labels(table, 1)
        if columns is None:
            raise BankError("table must be a DataFrame whose columns are profile strings")
        if options.get("items") is None and axis_labels(q, 0) is None:
            options["items"] = axis_labels(table, 0)
        layout = layout_of(q, options)
        levels = _models.tabled_levels(layout, table, columns)
        return cls(layout, ("gdina",) * len(layout.items), levels, options)

    @classmethod
    def from_distributions(
        cls, q: Any, tables: Any, keys: Any = None, **options: Unpack[BankOptions]
    ) -> ItemBank:
        """Items of any kind, each from a DataFrame of its answers by profile strings.

        The answers are scores from 0 up, or options if `keys` or `q` names the right one. The
        profiles may be whole, or list only the item's own attributes.
        """
        layout, rows = structure_of(q, *labelling(options))
        return bank_of(layout, items_from_tables(layout, rows, tables, keys), options)

    @classmethod
    def from_steps(
        cls, q: Any, levels: Any, model: Any, **options: Unpack[BankOptions]
    ) -> ItemBank:
        """Partial-credit items, from a `q` with a column `step`.

        `levels` has, for each item, a list of its steps' chances of being passed, each as
        `from_levels` takes them. `model` is one name, or one per item, or a list per item.
        """
        layout, rows = structure_of(q, *labelling(options))
        return bank_of(layout, items_from_steps(layout, rows, levels, model), options)

    @classmethod
    def concat(cls, banks: Iterable[ItemBank]) -> ItemBank:
        """Join banks that share their attributes, hierarchy and prior, and no item ID."""
        parts = as_list(banks, "the argument of concat", "banks", BankError)
        if not parts or not all(isinstance(part, ItemBank) for part in parts):
            raise BankError("concat needs a list of one or more banks")
        options = joined_options([part._options() for part in parts], [p.layout for p in parts])
        layout = layout_of(np.vstack([part.q for part in parts]), options)
        items = [part.item_at(position) for part in parts for position in range(len(part))]
        return bank_of(layout, items, options)

    @classmethod
    def _additive(
        cls,
        model: str,
        q: Any,
        base: tuple[str, Any],
        change: tuple[str, Any],
        options: BankOptions,
    ) -> ItemBank:
        layout = layout_of(q, options)
        intercept = aligned(base[1], base[0], layout.items)
        effects = aligned(change[1], change[0], layout.items, layout.attributes)
        with np.errstate(invalid="ignore", over="ignore"):  # refused next, with the item's name
            levels = _models.additive_levels(layout, model, intercept, effects)
        return cls(layout, (model,) * len(intercept), levels, options)

    @property
    def items(self) -> tuple[str, ...]:
        return self.layout.items

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.layout.attributes

    @property
    def profiles(self) -> tuple[str, ...]:
        """The permitted profiles in ascending order; "100" masters the first attribute."""
        return self.layout.space.labels

    @property
    def hierarchy(self) -> tuple[tuple[str, str], ...]:
        return self.layout.space.hierarchy

    @property
    def q(self) -> NDArray[np.int8]:
        return self.layout.q

    @property
    def prior(self) -> Floats:
        """The probability of each profile, in the order of `profiles`."""
        return self._prior

    @property
    def models(self) -> tuple[str, ...]:
        return self._models

    @property
    def metadata(self) -> Mapping[str, tuple[Value, ...]]:
        """Further columns, such as content area or text, each with one value per item."""
        return MappingProxyType(self._metadata)

    @cached_property
    def retired(self) -> NDArray[np.bool_]:
        """Which items the metadata marks as retired or inactive. No test offers them."""
        return read_only(retired_items(self._metadata, len(self)))

    def in_service(self) -> ItemBank:
        """Return the bank without its retired items."""
        if not self.retired.any():
            return self
        if self.retired.all():
            raise BankError("the bank's metadata marks every item as retired or inactive")
        return self.derived("in service", lambda: self.subset(compress(self.items, ~self.retired)))

    @cached_property
    def levels(self) -> tuple[Floats, ...]:
        """Each item's chances of success, which means full credit or the key where there is more.

        For DINA and DINO these are guess and 1 - slip. Other items have one per reduced profile,
        in ascending order: "00", "01", "10", "11".
        """
        return tuple(np.split(self.flat_levels, self.level_offsets[1:-1]))

    @cached_property
    def success(self) -> Floats:
        """The chance of success as a full table, items by `profiles`."""
        layout = self.layout
        require_small_table((len(self), len(layout.space)))
        table = np.empty((len(self), len(layout.space)))
        for row, model, mask, levels in zip(
            table, self.models, layout.masks, self.levels, strict=True
        ):
            row[:] = levels[_models.level_of(model, mask, layout.space.masks)]
        return read_only(table)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything in the bank. Equal banks have equal digests on every machine."""
        import hashlib

        labels: list[Any] = [self.items, self.attributes, self.models, sorted(self.hierarchy)]
        labels.append(self._metadata)
        labels += [[position, item.described()] for position, item in sorted(self.several.items())]
        digest = hashlib.sha256(json.dumps(labels, sort_keys=True).encode())
        for numbers in (self.q, self.flat_levels, self._prior):
            digest.update(numbers.astype("<f8").tobytes())
        return digest.hexdigest()[:32]

    def position(self, item: object, error: ErrorType = BankError) -> int:
        """Return the place of an item ID in `items`."""
        try:
            return self.positions[as_label(item, "item", error)]
        except KeyError:
            hint = suggestion(item, self.items)
            raise error(f"the bank has no item {shown(item)}{hint}") from None

    def probabilities(self, item: object) -> dict[str, float]:
        """Return an item's chance of success by reduced profile, as `gdina` takes it."""
        place = self.position(item)
        n_required = int(self.layout.n_required[place])
        cells = np.arange(2**n_required)
        values = self.levels[place][_models.level_of(self.models[place], len(cells) - 1, cells)]
        return {to_label(cell, n_required): value for cell, value in enumerate(values.tolist())}

    @cached_property
    def n_answers(self) -> NDArray[np.int64]:
        """How many answers each item has. The last of its codes is full credit."""
        counts = np.full(len(self), 2)
        counts[list(self.several)] = [len(item.scale) for item in self.several.values()]
        return read_only(counts)

    @cached_property
    def chances(self) -> Floats:
        """The chance of each answer, as codes by items by `profiles`. Unused codes have 0."""
        shape = int(self.n_answers.max()), len(self), len(self._prior)
        items = map(self.item_at, range(len(self)))
        return read_only(full_table(items, shape, self.layout.space.masks))

    def answers(self, item: object) -> tuple[int | str, ...]:
        """Return an item's scores or options, by their codes. The last is full credit."""
        return self.scale_at(self.position(item)).labels

    def distribution(self, item: object) -> pd.DataFrame:
        """Return the chance of each of an item's answers, by profile string."""
        import pandas as pd

        position = self.position(item)
        chances = chances_by_profile(self.item_at(position), self.layout.space.masks)
        scale = self.scale_at(position)
        index = pd.Index(scale.labels, name="answer")
        return pd.DataFrame(chances, index, list(self.profiles)).loc[list(scale.listed)]

    def right_or_wrong(self) -> ItemBank:
        """Return the same items scored 1 for full credit or the key, and otherwise 0."""
        models = tuple("gdina" if at in self.several else m for at, m in enumerate(self.models))
        return ItemBank(self.layout, models, self.flat_levels, self._options())

    def item_at(self, position: int) -> Item:
        binary = Binary(
            int(self.layout.masks[position]), self.models[position], self.levels[position]
        )
        return self.several.get(position, binary)

    def scale_at(self, position: int) -> Scale:
        return self.several[position].scale if position in self.several else RIGHT_OR_WRONG

    def q_frame(self) -> pd.DataFrame:
        """Return the Q-matrix as a DataFrame, with a row for each step or option of an item."""
        rows = {item: rows_of(self.item_at(position)) for item, position in self.positions.items()}
        return structure_frame(rows, self.attributes)

    def to_frame(self) -> pd.DataFrame:
        """Return the table of items by profile strings that `from_profiles` takes."""
        import pandas as pd

        if self.several:
            raise BankError(
                f"one row cannot hold the answers of item {self.items[min(self.several)]!r}: use "
                "distribution(item), or right_or_wrong().to_frame()"
            )
        index = pd.Index(self.items, name="item")
        return pd.DataFrame(self.success, index=index, columns=list(self.profiles), copy=True)

    def subset(self, items: Iterable[object]) -> ItemBank:
        """Return a bank of these items, in this order."""
        labels = unique_labels(items, "items", BankError)
        places = [self.position(item) for item in labels]
        options = self._options()
        options["items"] = labels
        options["metadata"] = {
            column: [cells[place] for place in places] for column, cells in self._metadata.items()
        }
        layout = layout_of(self.q[places], options)
        return bank_of(layout, [self.item_at(place) for place in places], options)

    def replace(self, **options: Unpack[BankOptions]) -> ItemBank:
        """Return the same items with other labels, prior, hierarchy or metadata.

        A new hierarchy without a new prior keeps the prior's proportions among the profiles that
        were permitted and still are.
        """
        merged = self._options() | options
        if "attributes" in options and "hierarchy" not in options:
            merged["attributes"] = names = unique_labels(
                options["attributes"], "attributes", BankError
            )
            renamed = dict(zip(self.attributes, names, strict=False))
            merged["hierarchy"] = [
                (renamed.get(one, one), renamed.get(other, other)) for one, other in self.hierarchy
            ]
        layout = layout_of(self.q, merged)
        if "hierarchy" in options and "prior" not in options:
            places = self.layout.space.positions(layout.space.masks)
            if (places < 0).any():
                raise BankError("this hierarchy permits new profiles: give a prior, or prior=None")
            merged["prior"] = self._prior[places] / self._prior[places].sum()
        return ItemBank(layout, self._models, self.flat_levels, merged, self.several)

    def _options(self) -> BankOptions:
        return BankOptions(
            items=self.items,
            attributes=self.attributes,
            prior=self._prior,
            hierarchy=self.hierarchy,
            metadata=self._metadata,
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each item ID's place in `items`."""
        return {item: place for place, item in enumerate(self.items)}

    def derived(self, key: Hashable, build: Callable[[], Derived]) -> Derived:
        """Build something that depends on the bank alone once, and keep it as long as the bank."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.q, self._models, self.flat_levels, self._options(), self.several)

    def __len__(self) -> int:
        return len(self.items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemBank) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return (
            f"<ItemBank: {len(self):,} items ({', '.join(dict.fromkeys(self.models))}), "
            f"{len(self.attributes)} attributes, {len(self._prior):,} profiles>"
        )


def require_bank(bank: object, name: str = "bank") -> ItemBank:
    if not isinstance(bank, ItemBank):
        raise BankError(f"{name} must be an ItemBank, not {type(bank).__name__}; see read_bank")
    return bank


def bank_of(layout: Layout, items: Sequence[Item], options: BankOptions) -> ItemBank:
    """Return a bank of these items. Each must require what its row of the layout does."""
    several = {at: item for at, item in enumerate(items) if isinstance(item, Several)}
    levels = np.concatenate([item.levels for item in items])
    return ItemBank(layout, tuple(item.model for item in items), levels, options, several)


def _restore(
    q: Any, models: tuple[str, ...], levels: Floats, options: BankOptions, *several: Any
) -> ItemBank:
    return ItemBank(layout_of(q, options), models, levels, options, *several)
