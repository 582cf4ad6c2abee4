# A layer with `each: region` is filled with the row that a guest's label `region` names.
# A guest that names any other region is refused, and one that names none gets no such layer.
region:
  eu-west: { mirror: mirror.eu-west.example.com }
  us-east: { mirror: mirror.us-east.example.com }
