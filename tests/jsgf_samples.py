"""Random JSGF grammars, and their parses by brute force."""

import math

WORDS = ["two", "too", "oh"]
HEADER = "#JSGF V1.0;\ngrammar test;\n"


def random_rules(rng, count=4):
    """Trees by rule number. A rule calls later ones anywhere, and ends with any of its own half."""

    def grow(rule, depth, is_last):
        kind = rng.choice(["word", "word", "call", "odd"] if not depth else list("ss||[*+{{."))
        if kind == "call":
            first = rule // 2 * 2
            allowed = range(first if is_last else first + 2, count)
            return ("call", rng.choice(allowed)) if allowed else grow(rule, 0, is_last)
        if kind == "odd":
            return ("odd", rng.choice(["<NULL>", "<NULL>", "<VOID>", '"Oh, two!"']))
        if kind == "word":
            return ("word", rng.choice(WORDS))
        if kind == ".":
            return grow(rule, 0, is_last)
        if kind == "s":
            return (kind, grow(rule, depth - 1, False), grow(rule, depth - 1, is_last))
        if kind == "|":
            weights = [rng.randint(1, 9), *rng.choices([0, 1, 2, 5], k=rng.randint(1, 2))]
            return (kind, *((weight, grow(rule, depth - 1, is_last)) for weight in weights))
        return (kind, grow(rule, depth - 1, is_last and kind in "[{"), f"t{rng.randrange(99)}")

    return [grow(rule, rng.randint(1, 4), True) for rule in range(count)]


def jsgf_of(rules, public=2):
    def text(node):
        kind, *parts = node
        if kind in ("word", "odd"):
            return parts[0]
        if kind == "call":
            return f"<r{parts[0]}>"
        if kind == "s":
            return " ".join(map(text, parts))
        if kind == "|":
            return f"({' | '.join(f'/{weight}/ {text(part)}' for weight, part in parts)})"
        body = text(parts[0])
        return {"[": f"[{body}]", "{": f"({body}) {{{parts[1]}}}"}.get(kind, f"({body}){kind}")

    lines = [f"{'public ' * (n < public)}<r{n}> = {text(rule)};" for n, rule in enumerate(rules)]
    return HEADER + "\n".join(lines)


def parses(rules, longest, public=2):
    """{words: (cost, rule, the tags of each of the cheapest parses)}.

    A loop can give tags without end, so where there are many, ``...`` stands for them all.
    """

    def add(found, words, cost, tag_lists):
        old_cost, old = found.get(words, (math.inf, frozenset()))
        tag_lists = frozenset(tag_lists)
        if abs(cost - old_cost) < 1e-9:
            cost, tag_lists = old_cost, tag_lists | old
        if cost <= old_cost:
            is_many = ... in tag_lists or len(tag_lists) > 6
            found[words] = cost, frozenset([...]) if is_many else tag_lists

    def joined(left, right):
        found = {}
        for a, (cost, tags) in left.items():
            for b, (more, later) in right.items():
                if len(a + b) <= longest:
                    both = [...] if ... in tags | later else [x + y for x in tags for y in later]
                    add(found, a + b, cost + more, both)
        return found

    def either(*weighted):
        found = {}
        for extra, language in weighted:
            for words, (cost, tags) in language.items():
                add(found, words, cost + extra, tags)
        return found

    def just(*words, tags=()):
        return {words: (0.0, frozenset([tags]))}

    def language(node):
        kind, *parts = node
        if kind == "word":
            return just(parts[0])
        if kind == "odd":
            return {"<NULL>": just(), "<VOID>": {}}.get(parts[0], just("oh", "two"))
        if kind == "call":
            return known[parts[0]]
        if kind == "s":
            return joined(*map(language, parts))
        if kind == "|":
            total = sum(weight for weight, _ in parts)
            return either(*((math.log(total / w), language(part)) for w, part in parts if w))
        found = body = language(parts[0])
        if kind == "{":
            return joined(body, just(tags=(parts[1],)))
        while kind != "[" and (more := either((0, found), (0, joined(found, body)))) != found:
            found = more
        return found if kind == "+" else either((0, found), (0, just()))

    known = [{} for _ in rules]
    while (
        more := [either((0, k), (0, language(r))) for k, r in zip(known, rules, strict=True)]
    ) != known:
        known = more
    best = {}
    for number in range(public):
        for words, (cost, tags) in known[number].items():
            if cost + math.log(public) < best.get(words, [math.inf])[0] - 1e-9:
                best[words] = cost + math.log(public), f"r{number}", tags
    return best
