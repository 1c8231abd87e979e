# Model-labelled. The threshold was chosen on `tuning`; `held_out` was written before that and not used for it.
# Each present query is keyed by the file that it should find.
tuning:
  present:
    soldier_writing_desk: a soldier writing at a desk
    flower_opening_timelapse: a red flower opening
    archive_bw_office: an old black and white film of women in an office
    stream_over_rocks: a stream running between rocks
    car_park_overhead: a car seen from above
    bottles_on_table: water bottles on a table
    empty_room_visitors: a room with a round table
    man_signing_asl: a man making hand signs
    warehouse_worker: a worker in a warehouse
    shop_aisle_customers: customers in a shop
    classroom_students: students in a classroom
    woman_and_dog_path: a woman with a dog
    cup_shuffle_game: three red cups
    letter_blocks_topdown: letter blocks
    pouring_coffee: pouring coffee from a kettle
    football_juggling_park: a man juggling a football
    nasa_telescope_mirror: gold hexagonal mirrors
    city_towers_night: skyscrapers at night
    window_plant_handheld: a pot plant by a window
    astronaut_portrait: an astronaut
    hubble_deep_field: galaxies
    rocket_on_pad: a rocket on a launch pad
    espresso_cup: an espresso on a saucer
  absent: [a giraffe, waves on a beach, a snowy mountain, a steam train, a violinist, a wedding, a slice of pizza,
    a cat asleep on a sofa, a sailing boat, a desert, a crying baby, a forest fire, a tennis match, a cathedral]
held_out:
  present:
    soldier_writing_desk: someone in camouflage studying beside laptops
    flower_opening_timelapse: a bud bursting into bloom
    archive_bw_office: vintage movie scene with a lady in a hat
    stream_over_rocks: water flowing over stones
    car_park_overhead: overhead view of cars on asphalt
    bottles_on_table: a hand moving plastic bottles
    empty_room_visitors: a bare meeting room
    man_signing_asl: sign language on a webcam
    warehouse_worker: a man in a hi-vis vest and hard hat
    shop_aisle_customers: people browsing shelves of crockery
    classroom_students: pupils sitting at their desks
    woman_and_dog_path: taking the dog for a walk in a garden
    cup_shuffle_game: the cups and ball trick
    letter_blocks_topdown: hands arranging wooden cubes on a green mat
    pouring_coffee: making pour-over coffee in a blue mug
    football_juggling_park: playing soccer under the trees
    nasa_telescope_mirror: engineers building a space telescope
    city_towers_night: lit office towers from below
    window_plant_handheld: a houseplant on the windowsill
    astronaut_portrait: a smiling woman in an orange space suit
    hubble_deep_field: stars in deep space
    rocket_on_pad: a spacecraft waiting for lift-off at dusk
    espresso_cup: a small cup of coffee with a spoon
  absent: [a herd of elephants, a lighthouse in a storm, children building a snowman, an aeroplane taking off,
    a chef chopping onions, a horse galloping, a rock concert, a coral reef, a field of wheat, a hospital operation,
    a medieval castle, fireworks, a man playing the piano, a subway platform, a butterfly, a boxing match,
    a bowl of noodles, sheep on a hill, a hot air balloon, a woman knitting]
