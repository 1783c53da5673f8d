"""Works out which steps a probe may leave out, which floats it follows, and where tiles lie."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from index64.emulator.instrument.hooks import Trait
from index64.emulator.instrument.provenance import Node, Provenance
from index64.emulator.tiles.steps import ACCESSES, NO_REGISTER, Format, Loop, Op, Step
from index64.emulator.tiles.writer import Writer

_FLOAT_WORK = (Op.FADD, Op.FSUB, Op.FMUL, Op.FDIV, Op.FMA, Op.FUNCTION, Op.ROUND)
_MOVES = (Op.MOVE, Op.PERMUTE, Op.CONCATENATE, Op.GATHER, Op.SELECT)
_STEERING = (Op.BRANCH, Op.ASSERT)
_TESTS = (Op.COMPARE, Op.FCOMPARE)
_SIGNS = {Op.ADD: "+", Op.SUB: "-", Op.MUL: "*", Op.SHL: "<", Op.BRANCH: "?"}
# A test against a constant this large chooses between widths, so to force it would prove nothing.
_WIDTH_LIMIT = 2**24
_OPERATIONS = {
    **dict.fromkeys((Op.LSHR, Op.ASHR), "shr"),
    **{Op.PROGRAM_ID: "position", Op.ATOMIC: "data", Op.MUL_HIGH: "data"},
}


def _closure(starts: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        fresh = set(neighbours(waiting.pop())) - found
        found |= fresh
        waiting += fresh
    return found


def _sources(steps: Iterable[Step], starts: Iterable[int]) -> set[int]:
    """Returns the registers from which these steps make the given ones, and those too."""
    operands = defaultdict[int, list[int]](list)
    for each in steps:
        operands[each.to] += each.operands
    return _closure(starts, operands.__getitem__)


def _results(steps: Iterable[Step], starts: Iterable[int]) -> set[int]:
    """Returns the registers that these steps make from the given ones, and those too."""
    made = defaultdict[int, list[int]](list)
    for each in steps:
        for operand in each.operands if each.to != NO_REGISTER else ():
            made[operand].append(each.to)
    return _closure(starts, made.__getitem__)


def _moves_plain_data(step: Step) -> bool:
    """Tells an access of floats or of bytes from one of integers that may be indices."""
    return step.op in ACCESSES and (step.detail != Format.INTEGER or step.bits <= 8)


def mark_steps_for_values(steps: Sequence[Step]) -> None:
    """Marks the steps on which no address, no branch and no stored index depends."""
    roots: list[int] = []
    for each in steps:
        if each.op in (*ACCESSES, *_STEERING):
            roots += each.operands[:2] if _moves_plain_data(each) else each.operands
    needed = _sources(steps, roots)
    starts = (e.to for e in steps if e.op in (*_FLOAT_WORK, Op.DOT) or _moves_plain_data(e))
    spare = _results(steps, set(starts) - needed - {NO_REGISTER}) - needed
    for each in steps:
        each.is_for_values = _moves_plain_data(each) if each.op == Op.STORE else each.to in spare


def mark_floats_that_index(steps: Sequence[Step]) -> None:
    """Leaves a site only to the float work whose result may become an integer."""
    through = (each for each in steps if each.op in (*_FLOAT_WORK, *_MOVES))
    indexing = _sources(through, (e.operands[0] for e in steps if e.op == Op.FROM_FLOAT))
    for each in steps:
        if each.op == Op.TO_FLOAT:
            each.extra = each.to in indexing
        elif each.op in _FLOAT_WORK and each.to not in indexing:
            each.traits = None


def _tests_before_accesses(steps: Sequence[Step]) -> set[int]:
    """Returns the truth values that mask an access, choose an address or take a branch.

    Those that end a loop are left out, since a loop that is forced to go on never ends.
    """
    logic = [each for each in steps if each.op in (*_MOVES, Op.AND, Op.OR, Op.XOR)]
    addresses = _sources(steps, (each.operands[0] for each in steps if each.op in ACCESSES))
    deciding = [each.operands[1] for each in steps if each.op in ACCESSES]
    deciding += (e.operands[0] for e in steps if e.op == Op.SELECT and e.to in addresses)
    deciding += (each.operands[0] for each in steps if each.op == Op.BRANCH)
    ending = (e.operands[0] for e in steps if (e.traits or 0) & Trait.LEAVES_LOOP)
    return _sources(logic, deciding) - _sources(logic, ending)


def narrow_sign(step: Step) -> str:
    """Returns the sign by which a table of operations lists the step, if it does."""
    if step.op == Op.TRUNC:
        return "n" if step.bits == 64 and step.detail >= 16 else ""
    if step.op == Op.TO_FLOAT:
        return "f" if step.extra and step.detail == Format.F32 else ""
    return _SIGNS.get(step.op, "") * (step.bits in (16, 32) or step.op == Op.BRANCH)


def mark_provenance(writer: Writer) -> None:
    """Adds to each site what instrument/provenance.py says of its operands."""
    steps, lanes = writer.steps, writer.lanes
    carried = {register for loop in writer.loops for register in loop.carried}
    constants = {e.to: writer.constants[e.extra] for e in steps if e.op == Op.CONSTANT}
    nodes: dict[int, Node[int]] = {}
    for each in steps:
        operation = _OPERATIONS.get(each.op, each.op.name.lower())
        if each.op == Op.CONSTANT and lanes[each.to] > 1:
            operation = "position"  # a range
        if each.to in nodes:
            operands = (*nodes[each.to].operands, *each.operands)
            nodes[each.to] = Node("phi" if each.to in carried else "merge", operands)
        elif each.to != NO_REGISTER:
            operands, half = each.operands[: 1 if each.op == Op.LOAD else None], 1 << each.bits >> 1
            constant = next((constants[e] for e in operands if e in constants), 0)
            nodes[each.to] = Node(operation, operands, (constant ^ half) - half)
    traits = Provenance(nodes).traits()
    forceable = _tests_before_accesses(steps)
    for each in steps:
        if each.op in _TESTS and each.to in forceable and traits[each.to] & Trait.OF_DATA:
            limits = (constants[e] for e in each.operands if e in constants and each.bits)
            if all(min(e, (1 << each.bits) - e) < _WIDTH_LIMIT for e in limits):
                each.traits = (each.traits or 0) | Trait.FORCEABLE
        elif each.op == Op.BRANCH:
            each.detail = bool(traits.get(each.operands[0], 0) & Trait.OF_DATA)
        elif each.traits is not None and each.op in ACCESSES:
            each.traits |= traits.get(each.operands[0], 0) & Trait.OF_DATA
        elif each.traits is not None and each.to in traits:
            each.traits |= traits[each.to]
            # A sum reads a small negative constant as such, even where its type has no sign.
            each.traits |= (each.op == Op.ADD and each.operands[1] in constants) << 9


def fed_by_data(steps: Sequence[Step], loop: Loop) -> set[int]:
    """Returns the registers that what the loop reads can change."""
    body = steps[loop.start : loop.stop]
    moving = _results(body, loop.carried)
    reads = (e.to for e in body if e.op == Op.ATOMIC or (e.op == Op.LOAD and e.to in moving))
    return _results(body, reads)


def laid_out(
    steps: Sequence[Step], lanes: Sequence[int], loops: Sequence[Loop]
) -> tuple[list[int], int]:
    """Returns each register's first lane, and the number of lanes.

    Registers that are never live together share their lanes, which keeps a program in the cache.
    """
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for position, each in enumerate(steps):
        for register in {each.to, *each.operands} - {NO_REGISTER}:
            first.setdefault(register, position)
            last[register] = position
    for loop in loops:
        for register in first:
            if first[register] < loop.start <= last[register] or register in loop.carried:
                last[register] = max(last[register], loop.stop)
    starts, total = [0] * len(lanes), 0
    free = defaultdict[int, list[int]](list)
    events = [(at, False, register) for register, at in first.items()]
    for _, ends, register in sorted([*events, *((at, True, e) for e, at in last.items())]):
        if ends:
            free[lanes[register]].append(starts[register])
        elif free[lanes[register]]:
            starts[register] = free[lanes[register]].pop()
        else:
            starts[register], total = total, total + lanes[register]
    return starts, total
