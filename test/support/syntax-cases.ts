export const template = (text) => `## template: jinja\n${text}\n`;

/** Bodies of cloud-config templates that jinja parses. */
export const SOUND_JINJA = [
  "a: {{ v1.region | default('}}') }}",
  "a: {{ {'b': {'c': 1}}['b']['c'] }}",
  "{% set a = 1 %}{% set b | trim %} c {% endset %}\na: {{ a -1 }}",
  "{%- if a is not none and b != 2 -%}\n{% elif c %}{% else %}{% endif +%}",
  "{% for a, b in [(1, 2)] if a %}{% else %}{% endfor %}",
  "a: '{% raw %}{{ .Name }} {% if {#{% endraw %}'",
  "{% macro m(a=1) %}{{ a }}{% endmacro %}{% do [].append(1) %}\na: {{ m(a=2) }}",
  "{# {{ #}a: {{ größe\u00a0~ 1.5e3 }}",
  "a: b }} %} #}",
];

/** Bodies that jinja refuses, each with the line and the reason that the check reports. */
export const BROKEN_JINJA = [
  ['{% if v1.region == "x" %}\ntimezone: {{ v1.region', 2, "this {{ is never closed"],
  ["a: 1\n{% if a %}", 2, "this if is never ended; add {% endif %}"],
  ["{% for a in b %}\n{% endif %}", 2, "endfor must come first"],
  ["{% endif %}", 1, "this endif ends nothing"],
  ["{% if a %}{% else %}{% elif b %}{% endif %}", 1, "this elif belongs to no if"],
  ["{% if a %}{% elsif b %}{% endif %}", 1, 'did you mean "elif"'],
  ["{% break %}", 1, 'jinja has no tag "break"'],
  ["{% if a == \u201cb\u201d %}{% endif %}", 1, "U+201C"],
  ["a: {{ b\u200b }}", 1, "U+200B"],
  ["{% if a && b %}{% endif %}", 1, 'cannot hold "&"'],
  ["{% if a || b %}{% endif %}", 1, '"|" lacks a value'],
  ["{% if a = 1 %}{% endif %}", 1, "needs =="],
  ["a: docker ps --format {{.Names}}", 1, "{% raw %}"],
  [`a: echo \${#list[@]}`, 1, "{# starts a jinja comment"],
  ["a: {{ b }\nc: d", 1, "unmatched }"],
  ["a: {{ 'b }}", 1, "a quote in a tag is never closed"],
  ["a: {{ }}", 1, "no expression"],
];
