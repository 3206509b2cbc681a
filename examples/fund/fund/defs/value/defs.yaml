type: reflection_assets.defs.ReflectionComponent
attributes:
  home: ../../../desks/value
  name: value
