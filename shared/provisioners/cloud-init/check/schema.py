# Checks each cloud-config that is named as an argument against the installed cloud-init's schema.
# The `cloud-init schema` command would take a process for each file.
import sys

try:
    # Without this module, cloud-init would pass everything.
    __import__("jsonschema")
    import yaml
    from cloudinit.config import schema
except ImportError:
    sys.exit(127)

rules = schema.get_schema()
for name in sys.argv[1:]:
    with open(name, encoding="utf-8") as file:
        config = yaml.safe_load(file)
    try:
        schema.validate_cloudconfig_schema(config, rules, strict=True)
    except schema.SchemaValidationError as error:
        for path, message in error.schema_errors or []:
            print("%s: %s: %s" % (name, path, " ".join(message.split())))
