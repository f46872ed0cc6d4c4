"""From a folder to the series in it. `search` takes these steps:

1. `walk` reads the headers into frames.
2. `grouping` sorts them by place, and stacks the scans that `acquisitions` finds in each place
   by their labels, by `cutting` and by `joining`.
3. `relatives` finds each group's phase, corrected copy and map, and `examinations` its visit.
4. `identifying` decides whether it is T1 mapping, with which `times` and `schemes`.
5. `loading` reads the pixels when they are wanted, and settles their `scale` and `polarity`.
"""
