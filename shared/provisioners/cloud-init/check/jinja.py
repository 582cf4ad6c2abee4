# Parses each template that is named as an argument, as cloud-init would. It compiles none, since
# compiling evaluates constant expressions.
import sys

try:
    import jinja2
    from jinja2 import nodes
except ImportError:
    sys.exit(127)

jinja = jinja2.Environment(trim_blocks=True, extensions=["jinja2.ext.do"])
KNOWN = {nodes.Filter: jinja.filters, nodes.Test: jinja.tests}

for name in sys.argv[1:]:
    with open(name, encoding="utf-8") as file:
        text = file.read()
    try:
        for node in jinja.parse(text).find_all(tuple(KNOWN)):
            if node.name not in KNOWN[type(node)]:
                print("%s: %d: no filter or test is named %r" % (name, node.lineno, node.name))
    except jinja2.TemplateSyntaxError as error:
        print("%s: %d: %s" % (name, error.lineno, error.message))
    except RecursionError:
        print("%s: 1: it is nested too deeply" % name)
